-- The name is null if it equals its folded form.
select $key as key, nullif(name, stem) as name, number
from (select *, folded(name) as stem from $names)
order by key, name
