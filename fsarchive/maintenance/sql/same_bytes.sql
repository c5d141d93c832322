with judged as (
  select host, path, size, digest, coalesce($goes, false) as goes from $versions v
)
select distinct host, path from judged where not goes and size > 0 and digest in (select digest from judged where goes)
order by all
