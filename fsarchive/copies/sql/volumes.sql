with copies as (
  -- An image is on the disk that holds its file.
  select f.* replace (if(h.medium is null, f.disk, h.disk) as disk, coalesce(h.medium, f.medium) as medium,
                      if(h.medium = 'image', null, f.site) as site)
  from $files f left join $holders h on h.source = f.source and h.volume = coalesce(f.volume, '')
), files as materialized (
  -- For each physical file, take the row that says most about where it lies.
  select *, arg_min({disk: disk, site: site, medium: medium}, (medium not in ('disk', 'bucket', 'image'), disk))
              over (partition by file) as home
  from copies where fleeting is null
), known as (
  -- A share, a server or a listing may show any disk of its machine. So each further machine counts as only
  -- one volume.
  select digest, count(distinct home.disk) as at_most,
         count(distinct home.disk) filter (home.medium in ('disk', 'bucket'))
         + len(list_filter(
             coalesce(list(distinct home.site) filter (home.medium not in ('disk', 'bucket') and home.site is not null), []),
             lambda site: not coalesce(list_contains(list(home.site) filter (home.medium = 'disk'), site), false))) as volumes
  from files where doubt is null and digest is not null group by digest
), by_size as (
  select size, count(distinct home.disk) as homes, count(distinct home.disk) filter (digest is null or doubt is not null) as unsure
  from files group by size
)
select case when doubt is not null or size is null or at_most >= $wanted or (homes > greatest(at_most, 1) and unsure > 0)
            then 'unknown' else 'too few' end as status,
       greatest(volumes, 1) as volumes, size, host, path
from copies left join known using (digest) left join by_size using (size)
where $inside and not facts.is_member and greatest(volumes, 1) < $wanted
order by size desc, host, path
