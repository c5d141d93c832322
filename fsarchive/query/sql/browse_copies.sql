with equal as materialized (
  select *, host = $host and path = $path as is_own from $equal
)
select other.host, other.path, other.checked_at, other.file = own.file as same_file,
       coalesce(other.doubt, own.doubt) as doubt, count(*) over () as count
from equal other join equal own on (own.is_own and not other.is_own)
order by other.host, other.path
limit $limit
