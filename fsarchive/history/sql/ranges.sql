-- Each path is a range of its own, unless there are too many. Then neighbours share one.
select min(path), max(path) from (
  select *, (row_number() over (partition by is_near order by path) - 1) * if(is_near, $near, $far)
            // count(*) over (partition by is_near) as number
  from (select distinct path, $is_near as is_near from $paths)
)
group by is_near, number
