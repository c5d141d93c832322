-- Where the recorded moves have taken each path after some `time`: by the first move of it or of a folder above, and so on.
with recursive recorded as materialized (
  select host, old_path, path as new_path, left_at, came_at, certain from $moves
), trail as (
  select host, id, path, time, 0 as step, true as certain from $starts
  union all
  select host, id, arg_min(new_path || path[length(old_path) + 1:], turn), arg_min(came_at, turn), step + 1, arg_min(certain, turn)
  from (
    select *, (left_at, -length(old_path)) as turn
    from (
      select * exclude (certain), unnest(folders_at(path, depths)) as old_path
      from trail, (select list(distinct depth_of(old_path)) as depths from recorded)
    )
    join recorded using (host, old_path)
    where time < least(left_at, came_at)
  )
  group by host, id, step
)
from trail where step > 0
