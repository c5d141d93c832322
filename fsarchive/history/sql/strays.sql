-- What a scan has found at a new path, although it is not newly made, and nothing has lately left with its inode.
from (from come where source = $source and valid_from = $time and inode_key is not null and coalesce(btime <= $since, true))
anti join gone using (inode_key)
