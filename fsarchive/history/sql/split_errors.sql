select * replace (case when source = $outer and is_within(path, $root) then $inner else source end as source)
from $errors
union all
-- An error in a folder above also applies to the folder that is split off.
select * replace ($inner as source, $root as path)
from $errors e where e.source = $outer and starts_with($root, prefix_of(e.path)) and kind in ('unlisted', 'unmounted', 'missing', 'cleared')
