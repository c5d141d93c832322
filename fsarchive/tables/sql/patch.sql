-- A key belongs to the last run of parts that starts at or before it. In that order, each run's rows are quick to find.
select * exclude (start) from (
  select $columns, $is_folder as is_folder, true as is_put from $put
  union all by name
  select parent, name, $is_folder as is_folder, false as is_put from $drop
)
asof join $starts on parent || chr(0) || name >= start
order by run
