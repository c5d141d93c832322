select distinct host, source, path, 'unlisted' as kind, $message as message,
       greatest(since, epoch_us(valid_from)) as since, least(until, epoch_us(valid_to)) as until
from $versions join $periods using (source, path) where kind = 'dir'
