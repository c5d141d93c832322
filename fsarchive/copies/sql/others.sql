with equal as materialized (
  select *, host = $host and path = $path as is_own from $equal
)
select other.host, other.path, other.checked_at, other.file = own.file as same_file, $independence as evidence,
       coalesce(other.doubt, own.doubt, other.fleeting,
                case when same_file then null when evidence is null then 'nothing shows that they are two files'
                     when $is_stale then $stale end) as doubt,
       count(*) over () as count
from equal other join equal own on (own.is_own and not other.is_own)
order by other.host, other.path
