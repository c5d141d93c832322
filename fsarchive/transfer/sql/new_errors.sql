-- The note of a forgotten path is dated at a scan that we may already have. So take it with any new scan of
-- its source.
from (
  from $theirs semi join $new_scans using (source, scanned_at)
  union
  from (from $theirs where kind = 'forgotten') semi join $new_scans using (source)
) anti join $mine using (source, scanned_at, path)
