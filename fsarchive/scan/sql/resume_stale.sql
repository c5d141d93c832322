-- To list again: folders that changed or gave an error, and their parents, which hold their entries.
with changed as (
  select path from $folders anti join $restated using ($unchanged)
  union
  select path from $gaps where kind in ('unlisted', 'vanished', 'unreadable', 'unmounted')
)
select path from $folders where path in (from changed union select parent_of(path) from changed)
