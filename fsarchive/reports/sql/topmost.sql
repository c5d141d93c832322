from $folders
qualify key >= coalesce(max(key || chr(1)) over (order by key rows between unbounded preceding and 1 preceding), '')
