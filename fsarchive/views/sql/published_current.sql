select *, null::timestamptz as valid_to, null::varchar as ended, $used, coalesce(last_seen, $last_covered) as checked_at
from ($rows)
