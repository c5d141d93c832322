-- A folder that a scan could not list may hold any file.
insert into $found by name
select distinct host, path, 'folder' as what, 'the last scan could not list it' as reason
from (select host, path, 'dir' as kind from $gaps where kind in ('unlisted', 'unmounted'))
where $wanted
