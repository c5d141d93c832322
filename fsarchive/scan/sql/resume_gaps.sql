-- What is not mounted is found out anew.
from (
  from $gaps where kind <> 'unmounted' and path not in (from $stale) and parent_of(path) not in (from $stale)
  union from $new
) g
anti join $vanished v on is_within(parent_of(g.path), v.path) or (g.path = v.path and g.kind = 'vanished')
