-- Members in the shape of stored entries. The one member of a compressed file is named as gunzip would name it.
select
  *, parse_filename(member_path, 'forward_slash') as name, parse_dirpath(member_path, 'forward_slash') as parent,
  mtime as used
from (
  select
    $inherited, $values, 0::bigint as allocated, $unknown,
    c.path as container, c.content as container_content, m.position, m.error,
    c.path || '/'
      || if(member = '.' or member ^@ './', regexp_replace(c.name, $compressed_name, '\1') || member[2:], member)
      || m.suffix as member_path
  from $containers c
  join $members m on m.visibility = c.visibility and m.content = c.value.key
)
