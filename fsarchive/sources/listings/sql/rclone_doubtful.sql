select path, 'is empty, as is every folder in a listing made without -R' as message from $folders
where path not in (from $holders) and (select count(distinct parent) from (from $merged where kind = 'dir' union all by name from $listed where kind <> 'dir')) = 1
