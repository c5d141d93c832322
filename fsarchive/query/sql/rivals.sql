-- Files that share a size, or whose size is not known.
select * exclude (alike, sizeless) from (
  select *, count(*) over (partition by size) as alike, bool_or(size is null) over () as sizeless
  from $files where kind = 'file' and coalesce(size >= $min_size, true)
)
where alike > 1 or sizeless
