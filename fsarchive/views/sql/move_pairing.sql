-- An old row goes with one of the first new rows that came with its key after it was last seen. So two that were
-- seen together, such as a file and its backup, are no pair.
select old_id, new_id
from (
  select old_id, key, came_at, row_number() over (partition by key, came_at order by checked_at desc, $order) as turn
  from $old asof join (select distinct $key as key, came_at from $new where key is not null) on $key = key and checked_at < came_at
)
join (
  select new_id, $key as key, came_at, row_number() over (partition by key, came_at order by $order) as turn from $new
) using (key, came_at, turn)
