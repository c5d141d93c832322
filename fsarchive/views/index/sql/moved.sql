-- Each of these entries counts in its own folder, and is subtracted from the one where the summary has it.
with edges as materialized (
  select host, source, parent, name, anchor, ${values}size, allocated from $entries
)
select host, source, parent, name, ${by}1 as count, size, allocated from edges
union all
from (select host, source, anchor as parent, '' as name, ${by}-1, -size, -allocated from edges) where $inside
