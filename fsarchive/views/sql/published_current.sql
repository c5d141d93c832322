select *, null::timestamptz as valid_to, null::varchar as ended, $used,
       coalesce(last_seen, make_timestamptz(list_max(
         [scan.value for scan in map_entries(owned_by.checked) if is_within(path_of(parent, name), scan.key)]))) as checked_at
from ($rows)
