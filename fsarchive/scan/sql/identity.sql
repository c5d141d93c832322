-- Rows with equal identity, size and times describe one file. The inode serves as the identity only where the
-- ctime is precise enough to reveal a reused inode; FAT and some FUSE mounts invent inodes.
(case when not $ignore_inodes and $e.inode is not null and ($e.ctime_ns > 0 or epoch_us($e.ctime) % 10000 > 0)
       then concat_ws(' ', $e.device, $e.inode, epoch_us($e.ctime), $e.ctime_ns)
       else concat_ws(' ', path_of($e.parent, $e.name), $e.etag,
                      case when not $ignore_inodes then concat_ws(' ', $e.inode, epoch_us($e.ctime)) end) end
  || concat_ws(' ', ' ', $e.size, epoch_us($e.mtime), $e.mtime_ns))
