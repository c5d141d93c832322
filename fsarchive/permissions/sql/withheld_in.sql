select distinct source, parent as path, 'restricted' as problem,
       greatest(p[1], epoch_us(valid_from)) as since, least(p[2], epoch_us(valid_to)) as until
from (select *, unnest(withheld) as p from $withheld)
