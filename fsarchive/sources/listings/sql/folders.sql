-- Most rows are taken as they are. Folders and repeated paths are set apart, and each is made into one row.
create table $holders as
with recursive above(path) as (
  select distinct parent from $rows where parent is not null
  union
  select parent_of(path) from above where path <> ''
)
from above where path <> '';

create table $repeated as
select hash(parent, name) as hashed from $rows where gap is null group by hashed having count(*) > 1;

create table $set_apart as
select * replace (coalesce(kind, if(is_holder, 'dir', 'file')) as kind $unknown_for_folders)
from (select *, path_of(parent, name) as path, path in (from $holders) as is_holder from $rows where gap is null)
where kind = 'dir' or is_holder or hash(parent, name) in (from $repeated);

select malformed($place, path || ' is both a file and a folder') from $set_apart where is_holder and kind <> 'dir' and not $shared limit 1;

create table $merged as
select parent, name, path, max(line) as line, $values,
       case when $differ then malformed($place_of_last, path || ' is listed twice, with other values') end as fault
from $set_apart s group by parent, name, path, $shared and kind = 'dir';

create table $folders as
select * exclude (line, fault) from $merged where kind = 'dir'
union all by name
select parent_of(path) as parent, name_of(path) as name, path, 'dir' as kind from (from $holders union select $root where $root is not null)
where path not in (select path from $merged where kind = 'dir');

create view $listed as
select * exclude (path) from $folders
union all by name
select * exclude (path, line, fault) from $merged where kind <> 'dir'
union all by name
select * exclude (line, gap, message, is_relative) replace (coalesce(kind, 'file') as kind)
from $rows where gap is null and line not in (select line from $set_apart);
