-- The log rows that stay behind when a source gets another label. Scans from before it was split off must not
-- count or name it.
with judged as (
  select *, (id in (select id from $scans where source = $source) or (status = 'verified' and host = $host))
            and is_within($root, root) as held_it,
         host = $host and is_within(path, $root) and not (is_within(root, $root) and list_contains($others, source)) as names_it
  from $scans where source <> $source
)
select * exclude (held_it, names_it, path, message, entries, added, changed, removed, errors, bytes_read, bytes_stored),
       case when not names_it then path end as path,
       case when not held_it then columns('^(message|entries|added|changed|removed|errors|bytes_read|bytes_stored)$$') end as "\0"
from judged
where not (coalesce(names_it, false) and status in ('failed', 'interrupted'))
