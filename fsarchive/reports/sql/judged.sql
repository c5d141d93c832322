-- Those of some folders that have a marker, with the first path in each that is not the tool's as `stranger`.
with found as (
  select host, top, number, kind, size, prefix, prefix || name as relative, name not like '_%.%' as is_bare,
         relative || case when kind = 'dir' then '/' when is_bare and mode & 73 > 0 then '*' else '' end as shown
  from $entries join $listed using (host, parent)
), marked as (
  select host, top, number,
         min(case when prefix = '../' or kind = 'symlink' or (kind = 'file' and size = 0 and is_bare) then null
                  when case number $is_own end then null
                  when not $is_harmless then relative end) as stranger
  from found group by host, top, number
  having bool_or(kind = 'file' and case number $is_marker end)
  qualify number = min(number) over (partition by host, top)
)
-- If any of some paths lies in a folder, the next one in the tree's order does.
select t.*, m.number,
       coalesce(m.stranger, if(is_within(r.path, t.path), r.path[length(t.path) + 2:], null)) as stranger
from $tops t join marked m on m.host = t.host and m.top = t.path
asof left join (select *, tree_key(host, path) as key from $repositories) r on t.host = r.host and t.key <= r.key
asof left join (select *, tree_key(host, path) as key from $unseen) g on t.host = g.host and t.key <= g.key
where not coalesce(is_within(g.path, t.path), false)
