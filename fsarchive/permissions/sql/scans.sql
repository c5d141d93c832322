select * exclude (parent, name) replace (
  $blanks, if(status = 'partial', 'ok', status) as status,
  if(path = root or list_contains($refreshed, source || ':' || path), path, null) as path)
from $rows where list_contains($sources, source)
