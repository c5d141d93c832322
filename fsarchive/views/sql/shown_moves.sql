-- The ends at which a user's view has a version.
from $ends e
semi join (select source, parent, name, valid_from, coalesce(valid_to, 'infinity') as valid_to from $versions) v
  on e.source = v.source and e.parent = v.parent and e.name = v.name
 and e.valid_from - to_microseconds(is_old::integer) between v.valid_from and v.valid_to - to_microseconds(1)
