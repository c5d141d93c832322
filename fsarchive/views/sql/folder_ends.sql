-- The versions with which a folder ended: it was removed or excluded, or something else took its path.
select source, parent, name, valid_to, if(ended = 'changed', 'removed', ended) as ending
from (
  select *, lead(valid_from) over versions as next_from, lead(inode) over versions as next_inode,
         lead(volume) over versions as next_volume
  from $folders window versions as (partition by source, parent, name order by valid_from)
) v
where valid_to is not null and (
  ended <> 'changed' or next_from is null
  or (not list_contains($unstable, source) and (inode <> next_inode or volume <> next_volume))
  or (valid_to < next_from and not exists (from $pruned p where p.source = v.source and p.since < valid_to and next_from <= p.until)))
