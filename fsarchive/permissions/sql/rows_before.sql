-- How many entries have a lower parent than each of the keys that bound a guarded folder's rows.
select key, before from (
  select *, (sum(count) over (order by key, count rows unbounded preceding))::bigint as before
  from (
    select parent as key, count(*) as count from $versions group by parent
    union all
    select distinct unnest([path, path || chr(1), path || '/', path || '0']), 0 from $guarded
  )
)
where count = 0
