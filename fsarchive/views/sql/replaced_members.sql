-- As `tar --backup=numbered` names them: after the highest number that a member has already.
select * exclude (stem, number), '.~' || number || '~' as suffix
from (
  select *, if(replaced, member, regexp_replace(member, '\.~\d{1,18}~$$', '')) as stem,
    count(*) filter (replaced) over (namesakes order by position)
      + coalesce(max(try_cast(trim(member[length(stem) + 2:], '~') as bigint)) over namesakes, 0) as number
  from $stored
  where replaced and kind <> 'dir' or not replaced and suffix(member, '~')
  window namesakes as (partition by visibility, content, stem)
)
where replaced
