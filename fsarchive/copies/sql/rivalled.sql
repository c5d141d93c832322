with rivals as materialized (
  select distinct source, size, sample_digest as sample from $rivals
)
select id, position, r.source from $sought s join (select distinct source, size from rivals where sample is null) r using (size)
union select id, position, r.source from $sought s join rivals r on s.size = r.size and s.sample_digest = r.sample
union select id, position, r.source from $sought s join (select distinct source, size from rivals) r using (size) where sample_digest is null
union select id, position, r.source from $sought s, (select distinct source, size is null as is_sizeless from rivals) r
      where s.size is null or is_sizeless
