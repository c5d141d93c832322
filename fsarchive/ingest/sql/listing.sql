create or replace table gaps as from $gaps;

create or replace view listing as
from $entries
anti join (select parent_of(path) as parent, name_of(path) as name from gaps where kind = 'gone') using (parent, name)
where $outside_held
