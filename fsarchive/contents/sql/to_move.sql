select 0, any_value(length) as length, chunk, min(pack) as pack, arg_min(slot, pack) as slot
from (select * replace (coalesce(chunk, digest) as chunk) from $pieces where pack is not null)
anti join $places using (chunk)
group by chunk
order by pack, slot
