-- Each copy to keep, with the copies that may be deleted and the entries that all of them must have.
with groups as materialized (
  select copy_host as host, copy as top, min("group") as number, list(row(host, path, reason) order by host, path) as others
  from result where $wanted group by all
), contents as (
  select host, top,
         list(row(if(path = top, '', path[length(prefix_of(top)) + 1:]), kind, if(kind = 'file', size, 0), link_target,
                  digest, sparse_digest is not null) order by parent, name) as entries
  from (select *, unnest($tops) as top from $entries, (select list(distinct depth_of(top)) as depths from groups)) semi join groups using (host, top)
  group by host, top
)
select host, top, others, entries from groups left join contents using (host, top) order by number
