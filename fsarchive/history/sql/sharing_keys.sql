-- The sources that have something in common with what one scan found gone or come, so that a move may join them.
with $ends, old_keys as materialized (
  select distinct source, valid_to as time, unnest([inode_key, copy_key, digest_key]) as key from gone
), new_keys as materialized (
  select distinct source, time, key
  from (select source, valid_from as time, unnest([inode_key, copy_key, digest_key]) as key from come) semi join old_keys using (key)
), shared as materialized (
  from new_keys union all from old_keys semi join new_keys using (key)
)
select distinct source from shared semi join (from shared where source = $source and time = $time) using (key)
