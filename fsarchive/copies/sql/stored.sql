with contents as (
  -- As in reading, the first compartment that has a content gives it.
  select digest, arg_min(is_sound, compartment) as is_sound
  from (select digest, compartment, bool_and(pack is null or pack in (select unnest($sound))) as is_sound from $pieces group by all)
  group by digest
)
select id, position, is_sound, member::struct(host varchar, path varchar, volume varchar, checked_at timestamptz) as member
from ($holders) join contents using (digest)
qualify row_number() over (partition by id, position order by not is_sound, member nulls first) = 1
