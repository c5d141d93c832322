-- Beneath a folder that has ended, an old version is withheld up to that end. From its owner it is withheld only
-- while they could not list one of the ended folders.
select v.*, $closed as closed, case when valid_to is null then null when $owns then shut else ended_in end as withheld
from $versions v left join (
  select source, parent, list([since, until]) filter (is_end) as ended_in,
         list([since, until]) filter (not is_end and not ($may_enter and $may_list)) as shut
  from $former where parent >= $low and parent < $high group by all
) using (source, parent)
