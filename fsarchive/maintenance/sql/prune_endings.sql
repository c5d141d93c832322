-- The kept versions of folders that changed, and then ended before the next scan that is kept.
with folders as materialized (
  select source, parent, name, valid_from, valid_to, ended, inode, volume from $folders
)
select parent, name, kept.valid_to, arg_min(ending, e.valid_to) as ending
from folders kept
join $gaps g on kept.valid_from <= g.since and g.since < kept.valid_to and kept.valid_to < g.until
join $ends e using (parent, name)
where kept.ended = 'changed' and e.valid_to between kept.valid_to and g.until
group by all
