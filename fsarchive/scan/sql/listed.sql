(from $entries
 anti join (select parent_of(path) as parent, name_of(path) as name, 'file' as kind from $gaps where kind = 'gone')
   using (parent, name, kind)
 where $is_mounted)
