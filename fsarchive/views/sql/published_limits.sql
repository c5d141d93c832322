select id as source, root, if(settings.max_depth > 0, depth_of(root) + settings.max_depth, 0) as deepest,
       settings."only" = 'folders' as only_folders,
       [point for point in map_keys(mounts) if settings.one_file_system and point <> root] as mounts
from $sources
