-- The bytes that are needed of each pack, in the order of the packs' turns.
select pack, sum(length) from (
  select distinct piece[4] as pack, piece[5] as slot, piece[2] as length from (select unnest(pieces) as piece from $plan)
)
where pack is not null
group by pack
order by length(pack), pack
