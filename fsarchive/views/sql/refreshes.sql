select {keys: list(path || source), times: list(time), depths: coalesce(list(distinct depth_of(path)), [])}
from $last_scans where not is_full
