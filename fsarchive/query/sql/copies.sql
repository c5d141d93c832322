with files as materialized (
  select *, min(disk) over (partition by file) as home from $files
), known as (
  select digest, count(distinct home) as volumes from files where doubt is null and digest is not null group by digest
), by_size as (
  select size, count(distinct home) as homes, count(distinct home) filter (digest is null or doubt is not null) as unsure
  from files group by size
)
select case when doubt is not null or size is null or (homes > coalesce(volumes, 1) and unsure > 0) then 'unknown'
            else 'too few' end as status,
       coalesce(volumes, 1) as volumes, size, host, path
from files left join known using (digest) left join by_size using (size)
where $inside and coalesce(volumes, 1) < $wanted
order by size desc, host, path
