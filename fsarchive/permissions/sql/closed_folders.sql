select distinct host, source, path, problem as kind, $message as message,
       greatest(since, epoch_us(valid_from)) as since, least(until, epoch_us(valid_to)) as until
from $versions v join $periods using (source, path) where v.kind = 'dir'
