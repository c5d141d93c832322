-- In the order of paths, a file's names in one folder follow each other. So a name is the first in each folder
-- that does not hold the previous one.
select *, lag(parent) over (partition by $file order by path_of(parent, name)) as previous
from $links qualify previous is not null
