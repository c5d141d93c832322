with fates as materialized (
  select id, position, copy, member,
         case when copy is not null and copy.doubt is null then if(copy.is_packed, 'packed', 'elsewhere')
              when is_sound then 'stored'
              when copy is not null or not is_sound or is_rivalled or coalesce(digest, md5) is null then 'unknown'
              else 'lost' end as status,
         case when status = 'stored' then null
              when copy.doubt is not null then 'its copy is in doubt: ' || copy.doubt
              when copy.by_md5 then 'by MD5 alone'
              when status <> 'unknown' then null
              when not is_sound then 'its stored bytes are damaged; `fsarchive check` tells the way out'
              when not is_real then 'a member of a container may be its copy, but has no hash to compare'
              else 'a file that may be its copy has no hash to compare' end as reason
  from $sought left join $copies using (id, position) left join $stored using (id, position)
  left join (select id, position, true as is_rivalled, count(source) > 0 as is_real from $rivalled group by id, position) using (id, position)
), unpacked as (
  -- What has become of the members of a container.
  select id, count(*) as members, count(*) filter (status = 'lost') as lost, count(*) filter (status = 'unknown') as unknown,
         arg_min(copy, position) filter (status in ('elsewhere', 'packed')) as copy
  from fates where position > 0 group by id
), judged as (
  select old_size, old_host, old_path, left_at, if(has_moved, d.path, null) as moved_to,
         row_number() over (partition by last_id order by has_moved, left_at desc) = 1 as is_last_name,
         {host: d.host, path: d.path, volume: d.volume, checked_at: d.checked_at} as itself,
         case when is_there then {status: 'moved', copy: itself, reason: if(was_edited, 'it has been edited too', null)}
              when f.status in ('elsewhere', 'packed') then {status: f.status, copy: f.copy, reason: f.reason}
              when f.status = 'stored' then {status: 'stored', copy: coalesce(f.member, itself), reason: null}
              when unsure is null and (d.kind = 'symlink' and link_target is not null or d.kind = 'file' and size = 0)
                then {status: 'stored', copy: itself, reason: if(size = 0, 'it was empty', 'it was a link to ' || link_target)}
              when u.lost + u.unknown = 0
                then {status: if(u.copy is null, 'stored', 'elsewhere'), copy: u.copy, reason: 'it is gone, but all the files in it have copies'}
              when ending is null and has_moved then {status: 'unknown', copy: itself, reason: 'where it was moved to, ' || move_doubt}
              when ending is null then {status: 'unknown', copy: null, reason: 'the last scan found its folder gone or empty'}
              when ending = 'excluded' then {status: 'unknown', copy: null, reason: $excluded}
              when unsure is not null then {status: 'unknown', copy: null, reason: unsure}
              when coalesce(digest, md5) is null
                then {status: 'unknown', copy: null, reason: $no_hash || coalesce('; it may have moved to ' || may_be_at, '')}
              when f.status = 'unknown' then {status: 'unknown', copy: f.copy, reason: f.reason}
              when u.lost = 0 then {status: 'unknown', copy: null, reason: format('no copy is proven for {:,} of the {:,} files in it', u.unknown, members)}
              else {status: 'lost', copy: null, reason: format('no copy is left of {:,} of the {:,} files in it', u.lost, members)} end as fate
  from $departures d left join (from fates where position = 0) f using (id) left join unpacked u using (id)
)
select fate.status, old_size as size, old_host as host, old_path as path, left_at, fate.copy.host as copy_host, fate.copy.path as copy,
       fate.copy.volume as copy_volume, fate.copy.checked_at as copy_checked_at, fate.reason, moved_to, is_last_name
from judged where left_at > $since or fate.status in $worrying
