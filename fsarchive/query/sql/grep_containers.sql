-- A container whose list is missing or incomplete may hold any file, whatever the filters say.
insert into $found by name
select host, path, valid_from, valid_to, 'container' as what, reason
from (
  select host, path, kind, valid_from, valid_to,
         case when content is null then $closed when not is_computed then $unopened
              else 'its list is incomplete: ' || error end as reason
  from $containers
  union all
  select host, path, kind, valid_from, valid_to, 'its list is incomplete: ' || problem
  from $members where format is not null and (is_within(path, $place) or is_within($place, path))
)
anti join (from $found where reason is not null) using (host, path, valid_from)
where reason is not null and $wanted
