select $source as source, scanned_at, id as scan, f.path, f.kind, 'it was closed to the user of this export' as message
from $scans s
join (from ($closed) where is_within(path, $root)) f
  on (is_within(f.path, s.path) or s.from_list) and since <= epoch_us(scanned_at) and epoch_us(scanned_at) < until
