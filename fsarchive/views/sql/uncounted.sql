with limits as (from $limits)
select source, path_of(parent, name) as path, 'too-deep' as kind
from $totals join (select source, deepest from limits where deepest > 0) using (source)
where parent <> '' and depth_of(parent) + 1 = deepest
union all
select source, root, 'only-folders' from limits where only_folders
union all
select source, path, 'other-file-system' from (select source, root, unnest(mounts) as path from limits)
where is_within(path, root)
union all
select source, path, kind from $errors where kind = 'missing'
