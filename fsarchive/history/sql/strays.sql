-- What a scan has found at a new path, although it is not newly made, and has not just left a path of its source.
from (from $begun where inode_key is not null and coalesce(btime <= $since, true)) anti join $ended using (inode_key)
