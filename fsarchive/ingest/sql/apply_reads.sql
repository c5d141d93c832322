-- A file's row now describes it as it was while read. A sample taken earlier still holds if it is the same file.
create or replace table read as
select r.* replace (
  coalesce(r.sample_digest, case when identity(r) = identity(c) then c.sample_digest end) as sample_digest)
from $reads r join candidates c on (r.parent = c.parent and r.name = c.name);

delete from candidates using read where candidates.parent = read.parent and candidates.name = read.name;
insert into candidates by name from read;
drop table read;

update candidates set content_flag = gap.kind
from (
  select path, min(kind) as kind from $gaps where kind in ('gone', 'offline', 'changing', 'unreadable') group by path
) gap
where path_of(parent, name) = gap.path
  and exists (from unread where unread.parent = candidates.parent and unread.name = candidates.name)
