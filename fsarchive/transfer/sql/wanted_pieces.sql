select * exclude (follows) replace (follows as start, (sum(length) over (partition by digest))::bigint as size)
from (
  select *, (sum(length) over (partition by digest order by start rows unbounded preceding) - length)::bigint as follows
  from $theirs semi join $wanted using (digest)
)
