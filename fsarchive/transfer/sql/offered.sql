-- Each of our versions, beside the other archive's record of it. Some attributes change without making a new
-- version. So we take their values only if they saw the version at least as recently as we did.
select m.parent, m.name, m.kind, m.valid_from, m.valid_to is null as is_current,
       t.checked_at >= m.checked_at and (not is_current or $is_level) as is_sound, $values
from $mine m join $theirs t
  on m.parent = t.parent and m.name = t.name and m.kind = t.kind and m.valid_from between t.valid_from and t.checked_at
