-- As quotas count: a file with several names once, and the blocks of folders too.
with counted as (
  select $name, $number, kind, size, allocated from $entries where kind = 'dir' or coalesce(nlink, 1) = 1
  union all
  select any_value($name), any_value($number), any_value(kind), size, any_value(allocated)
  from $entries where kind <> 'dir' and nlink > 1
  group by host, device, inode, size, mtime
), sums as (
  select coalesce($name, $number::varchar) as $name, sum(files)::bigint as files, sum(dirs)::bigint as dirs,
         coalesce(sum(size), 0)::bigint as size, sum(allocated)::bigint as allocated
  from (
    select $name, $number, count(*) filter (kind <> 'dir') as files, count(*) filter (kind = 'dir') as dirs,
           sum(size) filter (kind <> 'dir') as size, sum(allocated) as allocated
    from counted group by all
  )
  group by 1
)
select *, size / nullif(sum(size) over (), 0) as share $cost from sums order by size desc, 1
