-- A key belongs to the last run of parts that starts at or before it. In that order, each run's rows are quick to find.
select * exclude (start) from $edits asof join $starts on parent || chr(0) || name >= start
order by run
