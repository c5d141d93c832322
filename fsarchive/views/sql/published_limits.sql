select id as source, root, if(settings.max_depth > 0, depth_of(root) + settings.max_depth, 0) as deepest,
       settings."only" = 'folders' as only_folders, if(settings.one_file_system, map_keys(mounts), []) as mounts
from $sources
