with pairs as (
  select id, position, host, path, volume, checked_at, is_packed, key[1] in ('m', 'M') as by_md5,
         coalesce(c.doubt, c.fleeting, if(checked_at >= gone_at, null, $doubt)) as doubt
  -- MD5 is used only if one side has no better hash.
  from (select id, position, gone_at, unnest([sha256, 's' || sparse_digest, 'm' || md5, if(digest is null, 'M' || md5, null)]) as key from $sought)
  join (select *, unnest([sha256, 's' || sparse_digest, 'M' || md5, if(digest is null, 'm' || md5, null)]) as key from ($copies)) c using (key)
  $joined
)
select id, position, arg_min({host: host, path: path, volume: volume, checked_at: checked_at, is_packed: is_packed, by_md5: by_md5, doubt: doubt},
                             (doubt is not null, is_packed, by_md5, -epoch_us(checked_at), host, path)) as copy
from pairs group by id, position
