-- As in `du A B`, a file counts in the first folder that has a name of it. `held` is what has names in none too.
with links as materialized (
  select host, parent, $same_file, nlink, $of_file as bytes from $links
), homes as (
  select p.host, p.parent, f.path
  from (select host, parent, tree_key(host, parent) as key from (select distinct host, parent from links)) p
  asof join $folders f on p.host = f.host and p.key >= f.key
  where is_within(p.parent, f.path)
), shares as (
  select host, path, any_value(bytes) as bytes, path = min(path) over file as is_first,
         sum(count(*)) over file < max(max(nlink)) over file as is_held
  from links join homes using (host, parent)
  group by host, path, $same_file window file as (partition by host, $same_file)
)
select host, path, number, total_size, total_files, last_used, ($of_folder - coalesce(elsewhere, 0))::bigint as bytes, held
from $folders left join (
  select host, path, sum(bytes) filter (not is_first) as elsewhere, sum(bytes) filter (is_first and is_held) as held
  from shares group by host, path
) using (host, path)
