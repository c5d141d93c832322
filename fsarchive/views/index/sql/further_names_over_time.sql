-- A file's lifetime is split wherever one of its names appears or disappears. In each period, all names but
-- the first are extra.
with links as materialized (
  select *, row(host, $same_file) as file from $links qualify count(*) over (partition by host, $same_file) > 1
), pieces as (
  select file, time as began, lead(time) over (partition by file order by time) as ended
  from (select distinct file, unnest([valid_from, valid_to]) as time from links) where time is not null
)
select l.* exclude (file) replace (began as valid_from, ended as valid_to)
from links l join pieces p on l.file = p.file and began >= valid_from and began < coalesce(valid_to, 'infinity')
qualify row_number() over (partition by l.file, began order by path_of(parent, name)) > 1
