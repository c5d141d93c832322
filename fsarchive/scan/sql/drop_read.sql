delete from $candidates c using $read r where c.parent = r.parent and c.name = r.name and c.kind = 'file'
