create or replace table gaps as from $gaps;

create or replace view listing as
from $entries
anti join (select parent_of(path) as parent, name_of(path) as name, 'file' as kind from gaps where kind = 'gone')
using (parent, name, kind)
where $outside_held
