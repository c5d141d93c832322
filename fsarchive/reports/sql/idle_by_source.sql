-- A folder must pass the time of the source that owns it, and those of the sources beneath it.
with owned as (
  select host, path, arg_max(since, length(top)) as own
  from (select host, path, unnest(folders_at(path, $depths)) as top from old) join $sources using (host, top)
  group by all
), nested as (
  select host, path, min(since) as earliest from (select *, unnest(ancestors_of(top)) as path from $sources) group by all
)
select old.* from old left join owned using (host, path) left join nested using (host, path) where last_used < least(own, earliest)
