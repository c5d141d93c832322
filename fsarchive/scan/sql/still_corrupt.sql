-- Between rows `new` and `old`: a file that failed `verify`, and still has that size and mtime.
coalesce(old.content_flag in ('corrupt', 'suspect') and new.kind = 'file' and new.size = old.size and new.mtime = old.mtime
         and new.mtime_ns is not distinct from old.mtime_ns, false)
