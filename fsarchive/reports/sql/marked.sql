-- The folders that the names suggest, each with the numbers of the markers that it may have.
with hits as (
  select host, if(m.name is null, parent_of(h.parent), h.parent) as parent, coalesce(m.name, name_of(h.parent)) as name,
         list(number) as numbers
  from $hits h join $markers m on h.name = m.sought
  -- The node_modules of a package came with it.
  where m.name is null or not contains(h.parent || '/', '/' || m.name || '/')
  group by 1, 2, 3
)
select *, tree_key(host, path) as key
from $folders join hits using (host, parent, name) anti join $roots using (host, path)
where complete
