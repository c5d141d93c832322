-- The verdicts on the folders that have ever kept the user out, and whether the last is only for want of knowledge.
-- A folder with `r` but no `x` is closed: the disk would show names without attributes, and a view never does.
select source, path, list((since, verdict, is_whole) order by since), arg_max(not is_known and verdict = 'closed', since)
from (
  select *, case when not $may_enter then 'closed' when $may_list then 'open'
                 when $is_in_group or mode & 18 > 0 then 'unlistable' else 'passage' end as verdict
  from $guarded
)
group by source, path having bool_or(verdict <> 'open')
