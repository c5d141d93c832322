-- `number` stands for a container, and `turn` is a member's place in it. The container's own row comes last.
with recursive own as (
  select number, turn, problem from $listed where member = ''
), repeated as (
  select number, member, max(turn) as last_turn from $listed group by all having count(*) > 1
), overwritten as (
  select l.number, turn, route, format
  from $listed l join repeated r on l.number = r.number and l.member = r.member and turn < last_turn
), replaced as (
  select number, turn from overwritten
  union
  select number, turn
  from (select number, turn, unnest(ancestors_of('/' || route))[2:] as route from $listed where contains(route, '/'))
  semi join (from overwritten where format is not null) using (number, route)
), corrupt as (
  select number, route from $listed where format is not null and problem = $corrupt
), unchecked as (
  select number, turn
  from (
    select number, turn, unnest(ancestors_of('/' || route))[2:] as route
    from $listed semi join corrupt using (number) where kind in ('file', 'hardlink') and member <> '')
  semi join corrupt using (number, route) group by all
), links as (
  -- A hard link means the last member before it that has the name. One that names itself changes nothing.
  select l.number, l.turn, t.turn as target, t.kind = 'hardlink' as is_to_link
  from (from $listed where kind = 'hardlink') l
  asof join (
    select number, member, turn, kind from $listed
    where (kind <> 'hardlink' or link_target <> member)
      and member in (select link_target from $listed where kind = 'hardlink')
  ) t on l.number = t.number and l.link_target = t.member and l.turn > t.turn
), followed as (
  select number, turn, target, 1 as steps from links where not is_to_link
  union all
  select l.number, l.turn, f.target, steps + 1
  from links l join followed f on l.number = f.number and l.target = f.turn
  where steps < 40
), linked as (
  select l.* replace (
    coalesce(t.kind, 'file') as kind, t.size as size, t.sha256 as sha256, t.sparse_digest as sparse_digest,
    t.route as route, coalesce(t.link_target, l.link_target) as link_target,
    case when t.kind is null then 'it is a hard link to a file that is not in the container'
         when t.format is null then t.problem end as problem)
  from (from $listed where kind = 'hardlink') l
  left join (
    select f.turn as link_turn, t.* exclude (turn)
    from followed f join $listed t on f.number = t.number and f.target = t.turn
    where kind <> 'dir'
  ) t on l.number = t.number and l.turn = t.link_turn
), unlisted_parents as (
  from (
    select distinct number, parent_of('/' || member)[2:] as member
    from $listed anti join replaced using (number, turn)
  )
  anti join $listed using (number, member)
), implied as (
  from (select distinct number, unnest(ancestors_of('/' || member || '/'))[2:] as member from unlisted_parents)
  anti join $listed using (number, member)
), members as (
  select
    l.* replace (
      if(u.turn is null, sha256, null) as sha256, if(u.turn is null, sparse_digest, null) as sparse_digest,
      if(u.turn is null, problem, $corrupt) as problem),
    if(member = '', 0, turn) as position, r.turn is not null as replaced
  from (from $listed where kind <> 'hardlink' union all from linked) l
  left join replaced r using (number, turn) left join unchecked u using (number, turn)
  union all by name
  select number, member, 'dir' as kind, false as replaced,
         turn - 1 + row_number() over (partition by number order by member) as position
  from implied join own using (number)
)
select content, position::integer as position, struct_pack($value) as value, own.problem as error
from members m join own using (number) join $containers using (number)
union all
select content, null, null, error from $containers anti join own using (number)
