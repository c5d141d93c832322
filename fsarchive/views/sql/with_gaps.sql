-- A gap counts for its folder and for those above. Two kinds also count for all that lies beneath.
with gaps as materialized (from $gaps)
select t.* replace (total_errors + (
  (t.source, path_of(parent, name)) in (select (source, unnest(list_append(ancestors_of(path), path))) from gaps)
  or coalesce(list_bool_or([
    gap.source = t.source and is_within(path_of(parent, name), gap.path)
    for gap in (select list({source: source, path: path}) from gaps where kind in ('only-folders', 'missing'))
  ]), false)
)::bigint as total_errors)
from $totals t
