-- A file's lifetime is split wherever one of its names appears or disappears.
with links as materialized (
  select *, row(host, $same_file) as file from $links qualify count(*) over (partition by host, $same_file) > 1
), periods as (
  select file, time as began, lead(time) over (partition by file order by time) as ended
  from (select distinct file, unnest([began, ended]) as time from links)
)
select l.* replace (p.began as began, p.ended as ended)
from links l join periods p on l.file = p.file and p.began >= l.began and p.began < l.ended
