-- Of the versions with a sought content, the best copies, and those that are gone.
with matches as materialized (
  select *, coalesce(valid_to <= $at, false) as is_over, if(is_over and ended <> 'excluded', valid_to, null) as ended_at from $matches
), copies as (
  from matches where not is_over
  union all
  select * replace ($excluded as doubt) from (from matches where is_over and ended = 'excluded') m
  anti join matches later on later.source = m.source and later.path = m.path and later.valid_from > m.valid_from
)
select 'copy' as role, * from (select *, $fleeting as fleeting from copies) $best_few
union all by name
select 'gone' as role, * from matches where ended_at is not null
