-- The best copy of each content that is sought.
with matches as materialized (
  select *, coalesce(valid_to <= $at, false) as is_over from $matches
), offers as (
  from matches where not is_over
  union all
  select * replace ($excluded as doubt) from (from matches where is_over and ended = 'excluded') m
  anti join matches later on later.source = m.source and later.path = m.path and later.valid_from > m.valid_from
), rows as (
  select 'own' as role, * from $departures semi join $sought using (id)
  union all by name
  select 'gone' as role, * exclude (is_over) from (
    from matches where is_over union all by name from $ended_containers
  ) anti join $departures using (source, path, valid_from)
  union all by name
  select 'copy' as role, * exclude (is_over) from (select *, $fleeting as fleeting from offers) $best_few
  union all by name
  select 'container' as role, *, $fleeting as fleeting from $containers
), files as materialized (
  -- One file may be recorded by several sources, of which only one has seen it go.
  select role, id, gone_at, host, source, path, parent, name, kind, size, allocated, link_target, sha256, sparse_digest, md5,
         sample_digest, digest, volume, checked_at, in_zip, facts, fleeting,
         coalesce(doubt, case when max(ended_at) over same > if(medium = 'listing' and min(source) over same <> max(source) over same,
                                                                '-infinity', checked_at) then $gone_since end) as doubt
  from (select *, case when role in ('own', 'gone') and ended <> 'excluded' and valid_to <= $at then valid_to end as ended_at from $identified)
  window same as (partition by file)
), copies as (
  select *, in_zip as is_packed from files where role = 'copy'
  union all by name
  select *, true as is_packed from $packed $best_few
), pairs as (
  select s.id, position, c.*, key[1] in ('m', 'M') as by_md5
  -- MD5 is used only if one side has no better hash.
  from (select *, unnest([sha256, 's' || sparse_digest, 'm' || md5, if(digest is null, 'M' || md5, null)]) as key from $sought) s
  join (select host, path, volume, checked_at, is_packed, facts, coalesce(doubt, fleeting) as doubt,
               unnest([sha256, 's' || sparse_digest, 'M' || md5, if(digest is null, 'm' || md5, null)]) as key from copies) c using (key)
), judged as (
  select id, position, host, path, volume, checked_at, is_packed, by_md5,
         case when doubt is not null then doubt
              when checked_at >= gone_at then null
              when $independence is null then 'nothing shows that it is another file; scan it again'
              when $is_stale then 'it was last seen before this file appeared, and may have been moved here; scan it again' end as doubt
  from pairs join (select id, gone_at, facts as mine from files where role = 'own') using (id)
)
select id, position, arg_min({host: host, path: path, volume: volume, checked_at: checked_at, is_packed: is_packed, by_md5: by_md5, doubt: doubt},
                             (doubt is not null, is_packed, by_md5, -epoch_us(checked_at), host, path)) as copy
from judged group by id, position
