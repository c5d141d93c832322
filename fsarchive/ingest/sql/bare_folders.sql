-- Folders keep only their place in the tree.
(from $entries where kind <> 'dir' union all by name select parent, name, kind, url from $entries where kind = 'dir')
