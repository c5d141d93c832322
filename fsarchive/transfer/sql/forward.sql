with mine as not materialized (
  select *, $is_folder as is_folder from $mine
), theirs as not materialized (
  select *, $is_folder as is_folder from $theirs where valid_to is null or valid_to >= $turn
), incoming as not materialized (
  -- A version that both archives have keeps its start. No other version may start in the period that our
  -- history covers.
  select t.* replace (case when m.name is null then greatest(t.valid_from, $turn) else t.valid_from end as valid_from $flags)
  from theirs t left join mine m using (parent, name, is_folder, valid_from)
  where m.name is not null or t.valid_to is null or t.valid_to > $turn
)
(select $columns from incoming where valid_to is null except all select $columns from mine)
union all by name
from incoming where valid_to is not null
union all by name
-- They have pruned or forgotten these, and with them the day on which they ended.
select m.* replace ($ending), $turn as valid_to, case when successor then 'changed' else $lacking end as ended
from (from mine anti join theirs using (parent, name, is_folder, valid_from)) m
left join (select distinct parent, name, true as successor from theirs) using (parent, name)
