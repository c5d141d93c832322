-- The folders whose entries decide about each of some `tops`, with the way from the top to them.
with recursive tried as materialized (
  from (select host, path as top, unnest(numbers) as number from $tops) join $markers using (number)
), subfolders as materialized (
  select host, parent, name from $totals where exists (from tried where levels > 1)
), inside as (
  select host, top, number, top as parent, '' as prefix, levels from tried
  union all
  select host, top, number, path_of(parent, name), prefix || name || '/', levels - 1
  from inside join subfolders using (host, parent) where levels > 1
)
select host, top, number, parent, prefix from inside
union all
select host, top, number, parent_of(top), '../' from tried where marker ^@ '../'
