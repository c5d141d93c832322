-- A listing's rows with full, plain paths. A gap without a path concerns the whole listing.
with based as (
  select * replace (case when path ^@ '/' then path when path ^@ '../' then from_above($base, path) else prefix_of($base) || path end as path),
         not path ^@ '/' as is_relative,
         case when path ^@ '/' then null
              when coalesce(path, '') = '' and gap is null then 'it has no path'
              when regexp_matches(path, $url) then 'its path is a URL, and the first is not' end as fault
  from (select null::varchar as kind, null::varchar as gap, null::varchar as message where false union all by name from ($query))
), plain as (
  select * replace (
    if(contains(path, '//') or contains(path, '/./') or ends_with(path, '/') or ends_with(path, '/.'),
       '/' || array_to_string([step for step in string_split(path, '/') if step not in ('', '.')], '/'), path) as path,
    coalesce(kind, if(ends_with(path, '/') or ends_with(path, '/.'), 'dir', null)) as kind)
  from based
), checked as (
  select * exclude (fault, path),
         case when fault is not null then malformed($place, fault)
              when strlen(path) > $longest then malformed($place, 'its path is longer than $longest bytes')
              when strlen(path) > $deepest and depth_of(path) > $deepest then malformed($place, 'its path is more than $deepest folders deep')
              when contains(path, chr(0)) then malformed($place, 'a name holds a NUL character')
              when contains(path, '/../') or ends_with(path, '/..') then malformed($place, path || ' holds `..`')
              when not is_within(path, $root) then malformed($place, path || ' is not in the root ' || $root)
              else path end as path
  from plain
)
select * exclude (path), parent_of(path) as parent, name_of(path) as name from checked
