-- With `one_name`, a file that has several names is read under its first.
with wanted as materialized (
  select parent, name, size, content_flag, case when $one_name and nlink > 1 then $c_identity end as linked
  from $candidates c where kind = 'file' and $wanted
)
select parent, name, coalesce(size, 0) as size from (
  from wanted where linked is null
  union all
  from wanted where linked is not null
  qualify content_flag <> 'unsettled' or row_number() over (partition by linked order by parent, name) = 1
)
