-- A file that failed `verify` stays in doubt, also through a chmod or a rename, until its good bytes are back or its
-- size or mtime changes. Its new bytes make a new version, and the last good one goes to history.
update $candidates new
set content_flag = if(coalesce(new.sha256, new.sparse_digest) = old.digest, old.content_flag, 'suspect')
from $recorded old
where $still_corrupt
  and (path_of(new.parent, new.name) = old.path or (new.inode = old.inode and new.volume is not distinct from old.volume))
  and new.content_flag is distinct from 'gone'
  and not (coalesce(new.content_flag, 'unsettled') = 'unsettled'
           and coalesce(new.sha256, new.sparse_digest, '') in (select digest from $versions where content_flag = 'corrupt' and digest is not null))
