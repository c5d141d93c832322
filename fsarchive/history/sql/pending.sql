-- The deepest folder that holds two folders, each given with its closing slash.
create or replace temp macro common_folder(a, b) as
  folder_at(a, coalesce(
    list_position(list_transform(list_zip(string_split(a, '/')[:-2], string_split(b, '/')[:-2]),
                                 lambda pair: pair[1] is distinct from pair[2]), true) - 2,
    depth_of(a || 'x') - 1));

create or replace temp macro clamped(bytes) as
  (case when bytes > 9223372036854775807 then 9223372036854775807 else bytes end)::bigint;

-- Amounts that will be added when their folder is counted. `parent` and `name` are the key of their path.
create or replace temp table pending as
select *, parent_of(path) as parent, name_of(path) as name from (
  from $no_amounts
  union all by name
  -- Each extra name of a hard-linked file is subtracted, in the deepest folder that also holds the previous name.
  select common_folder(prefix, previous) as path, -clamped(sum(allocated)) as total_allocated
  from (select prefix_of(parent) as prefix, allocated, lag(prefix) over (partition by $same_file order by prefix) as previous from $links)
  where previous is not null
  group by prefix, previous
  union all by name
  select path, 1 as total_errors from $errors
)
