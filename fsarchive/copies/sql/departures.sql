-- For each file that left a path, its last version anywhere.
with versions as materialized (
  select *, coalesce(valid_to <= $at, false) as is_over from (
    from $ended
    union all by name
    select *, -row_number() over () as id from $later anti join $ended using (source, path, valid_from))
), followed as materialized (
  select id, host, source, path, kind, valid_from, valid_to, ended, is_over, lead(valid_from) over w as next_from, lead(kind) over w as next_kind,
         (inode = lead(inode) over w and coalesce(btime = lead(btime) over w, true)) is not true as is_replaced
  from versions window w as (partition by host, path order by valid_from)
), events as materialized (
  select host, old_path as above, left_at as valid_to from $moves
  union select host, path, came_at from $moves
  union select host, path, valid_to from $history where kind = 'dir' and ended = 'removed'
), displaced as (
  -- An editor saves by replacing a file too. So that ends a file only together with a move, or with a folder above it.
  select id from (
    select id, host, valid_to, unnest(folders_at(path, depths)) as above
    from followed, (select list(distinct depth_of(above)) as depths from events) where ended = 'changed' and is_replaced
  ) semi join events using (host, above, valid_to)
), endings as materialized (
  select id, host, path, valid_from, next_from, is_over,
         case when not is_over then null
              when ended = 'removed' then 'removed'
              when ended = 'excluded' then if(next_from is null, 'excluded', null)
              when next_from = valid_to or next_from <= p.until
                then if(next_kind <> kind or id in (from displaced), if(next_from = valid_to, 'removed', 'unrecorded'), null)
              when p.until is not null or $is_view then 'unrecorded'
              else 'removed' end as ending  -- a folder took its place
  from followed f left join $pruned p on p.source = f.source and p.since < valid_to and valid_to < p.until
), stays as (
  -- Each version, with the last one that its file had at that path.
  select id as first_id, host, path, valid_from,
         first_value(if(ending is not null or next_from is null, id, null) ignore nulls)
           over (partition by host, path order by valid_from rows between current row and unbounded following) as last_id
  from endings semi join $stops using (host, path)
), arrivals as (
  select s.id, step, certain, first_id, last_id, lag(last_id, 1, s.id) over (partition by s.id order by step) as previous_id
  from $stops s asof join stays t on s.host = t.host and s.path = t.path and s.time <= t.valid_from
), steps as (
  select a.id, step, last_id, n.path,
         o.kind = n.kind and o.size = n.size and o.mtime = n.mtime and coalesce(o.digest = n.digest, true) as is_alike,
         coalesce(o.kind = n.kind and (
           certain and o.inode = n.inode and coalesce(o.btime = n.btime, is_alike)
           or o.digest = n.digest or o.link_target = n.link_target), false) as is_proven
  from arrivals a join versions o on o.id = previous_id join versions n on n.id = first_id
), ends as (
  select id, arg_max(last_id, step) filter (is_reached) as last_id, arg_min(path, step) filter (is_alike and not is_reached) as may_be_at
  from (select *, bool_and(is_proven) over (partition by id order by step) as is_reached from steps)
  group by id
)
select o.id, o.host as old_host, o.path as old_path, o.size as old_size, o.left_at, may_be_at, v.id as last_id,
       last_id is not null as has_moved, last.ending, greatest(o.left_at, if(last.ending is null, null, v.valid_to)) as gone_at,
       v.size is distinct from o.size or coalesce(v.digest <> o.digest, v.mtime <> o.mtime, false) as was_edited,
       -- A file with several names may have had this one all along.
       coalesce(v.doubt, v.fleeting, case when v.nlink > 1 and v.checked_at < o.left_at
                                          then 'it has hard links, and was last seen before it left; scan it again' end) as move_doubt,
       has_moved and last.ending is null and move_doubt is null as is_there,
       case when last.ending = 'unrecorded' then 'it was changed, and its last version ' || if($is_view, 'is not in this view', 'was pruned')
            when v.content_flag in ('changing', 'unsettled') then 'it was still changing when it was last read'
            when v.content_flag = 'suspect' then 'it had failed verify' end as unsure,
       v.* exclude (id, left_at, is_wanted, is_over)
from $ended o join endings own using (id) left join ends using (id)
join (select *, $fleeting as fleeting from versions) v on v.id = coalesce(last_id, o.id) join endings last on last.id = v.id
where o.is_wanted and (own.ending is not null or not own.is_over)
