with summed as materialized (
  select host, $place as place,
         ${keys}$is_known, sum(count) as count, sum(size) as size, sum(allocated) as allocated
  from $rows where $condition group by all
), placed as (
  select host, place, folder from (select distinct host, place, prefix_of(place) as start from summed)
  asof join $borders using (host, start)
)
select * exclude (no_size, no_blocks) from (
  select * exclude (place, count, size, allocated), sum(count)::bigint as count, sum(size) as size, sum(allocated) as allocated
  from summed join placed using (host, place) group by all
) where count <> 0 or size <> 0 or allocated <> 0
