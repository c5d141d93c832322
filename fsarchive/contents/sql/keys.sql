-- A file that was never hashed is known by its identity and its version, which a renamed folder leaves as they are.
with keyed as (
  select host, path, valid_from, digest,
         'file:' || sha256(json_array(coalesce(volume, host), coalesce(inode::varchar, path), size,
                                      epoch_us(mtime), mtime_ns, epoch_us(ctime), ctime_ns, etag)) as identity
  from $versions
  where kind = 'file'
)
select host, path, valid_from, unnest(list_distinct([digest, identity])) as content from keyed
