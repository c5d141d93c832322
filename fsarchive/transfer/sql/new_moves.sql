-- The ends of moves that they found after our last scan of a source. If a scan of another source found it, this end
-- may be older than that, and forgotten here.
from $theirs e
where valid_to > $last_scan and move not in (select move from $mine)
  and (valid_from > $last_scan or exists (from $versions v where v.parent = e.parent and v.name = e.name))
