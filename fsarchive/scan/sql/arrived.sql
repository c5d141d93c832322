-- What a listing has that the source may not have held at that path until now.
from $listed new anti join $own old
  on new.parent = old.parent and new.name = old.name and coalesce(new.btime = old.btime, true)
 and if(new.kind = 'dir', new.inode_key = old.inode_key, new.copy_key = old.copy_key)
