with judged as (
  select host, path, size, digest, coalesce($is_removed, false) as is_removed from $versions v
)
select distinct host, path from judged where not is_removed and size > 0 and digest in (select digest from judged where is_removed)
order by all
