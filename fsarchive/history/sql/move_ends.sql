select if(is_old, old_source, source) as source, parent_of(if(is_old, old_path, path)) as parent, name_of(if(is_old, old_path, path)) as name,
       move, is_old, is_folder, evidence, certain, inode, btime,
       if(is_old, left_at, came_at) as valid_from, greatest(left_at, came_at) as valid_to
from $moves, unnest([true, false]) sides(is_old)
