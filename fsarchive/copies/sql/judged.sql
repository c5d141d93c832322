-- A file is `unknown` if its hash is missing or in doubt, and another file could still equal it.
with sampled as materialized (
  select *, case when doubt is null then sample_digest end as sample from $rivals
), open_sizes as (
  select size from sampled group by size having min(file) <> max(file) and bool_or(sample is null)
), open_samples as (
  select size || ' ' || sample from sampled where sample is not null group by size, sample having min(file) <> max(file)
)
select * replace (case when doubt is null then digest end as digest),
       (digest is null or doubt is not null) and size is distinct from 0
         and coalesce(size is null or size in (from open_sizes) or size || ' ' || sample in (from open_samples), false) as unknown
from sampled
