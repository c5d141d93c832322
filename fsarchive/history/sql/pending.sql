-- Amounts that wait until their folder is counted, one row for each path.
-- In the order of their stretches, each one's rows are found without reading the others.
select * exclude (start) replace (least(stretch, $latest) as stretch) from (
  select path, sum(columns('^(dirs|files|total_dirs|total_files|total_errors)$$'))::bigint,
         if(abs(sum(columns('total_size|total_allocated'))) > $most, sign(sum(columns('total_size|total_allocated'))) * $most,
            sum(columns('total_size|total_allocated')))::bigint,
         max(columns('newest_'))
  from $amounts group by path
)
asof join $starts on parent_of(path) || chr(0) || name_of(path) >= start
order by stretch
