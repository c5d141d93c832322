-- Members in the shape of stored entries.
select *, name_of(member_path) as name, parent_of(member_path) as parent, mtime as used
from (
  select
    $inherited, $values, 0::bigint as allocated, $unknown,
    c.path as container, c.content as container_content, m.position, m.error,
    c.path || '/' || if(member = '.' or member ^@ './', unpacked_name || member[2:], member) || m.suffix as member_path
  from (
    -- As gunzip would name it.
    select *, regexp_replace(regexp_replace(name, '(?is)([^.]\.*)\.(gz|z|bz2?|xz|zstd?)$$', '\1'),
                             '(?is)([^.]\.*)\.(tgz|taz|tbz2?|txz|tzst)$$', '\1.tar') as unpacked_name
    from $containers
  ) c
  join $members m on m.visibility = c.visibility and m.content = c.value.key
)
