-- Contents that are needed but missing, and whose chunks are all still listed or lie in an intact pack.
with wanted as (
  select *, pack is null or list_contains($packs, pack)
            or coalesce(chunk, digest) in (select coalesce(chunk, digest) from $contents where pack is not null) as is_there
  from $earlier earlier anti join $contents using (digest)
  where digest in (select digest from ($needed))
)
select * exclude (is_there) from wanted qualify bool_and(is_there) over (partition by digest)
