-- Names in one folder that a disk may take for one, as it ignores case, accents' forms or dots at the end.
with spelled as (
  select relative, name, kind, parent_of('/' || relative) || '/' || rtrim(folded(upper(name)), '. ') as spelling
  from $planned where relative <> ''
)
select relative, kind, alike as look_alikes
from (
  select *, list(name order by kind <> 'dir', name) over (partition by spelling) as alike
  from spelled semi join (select spelling from spelled group by spelling having count(*) > 1) using (spelling)
)
where alike[1] <> name
