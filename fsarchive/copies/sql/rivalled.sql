with sought as materialized (
  $sought
), rivals as materialized (
  $rivals
)
select id, position, source from sought s
join (select distinct source, size, bits, sample is null as is_unsampled from rivals) r
  on s.size = r.size and s.bits & r.bits = 0 and (s.sample is null or is_unsampled)
union
select id, position, source from sought s join rivals r on s.size = r.size and s.sample = r.sample and s.bits & r.bits = 0
union
select id, position, source from sought s
join (select distinct source, bits, size is null as is_sizeless from rivals) r on s.bits & r.bits = 0 and (s.size is null or is_sizeless)
