-- A labelled source may not have been scanned since the move, so all that it has counts as gone. But if the listed
-- source has seen the same thing since, the move was accepted, or it is a deliberate copy.
select t.* replace (coalesce(t.valid_to, $now) as valid_to, if(t.kind = 'dir' or t.ended is null, 'removed', t.ended) as ended)
from $labelled t
anti join $own o on o.inode_key = t.inode_key and o.checked_at >= t.checked_at and coalesce(o.btime = t.btime, true)
anti join $own c on c.copy_key = t.copy_key and c.checked_at >= t.checked_at
