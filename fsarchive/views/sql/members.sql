-- Members in the shape of stored entries. The one member of a compressed file is named as gunzip would name it.
select *, name_of(member_path) as name, parent_of(member_path) as parent, mtime as used
from (
  select
    $inherited, $values, 0::bigint as allocated, $unknown,
    c.path as container, c.content as container_content, m.position, m.error,
    c.path || '/' || if(member = '.' or member ^@ './', unpacked_name || member[2:], member) || m.suffix as member_path
  from (select *, regexp_replace(name, $compressed_name, '\1') as unpacked_name from $containers) c
  join $members m on m.visibility = c.visibility and m.content = c.value.key
)
