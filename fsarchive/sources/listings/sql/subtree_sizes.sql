-- Disk usage tools give a folder the space of all that is in it, which would then count once at each level.
update $folders set allocated = null
where (
  select sum(allocated) >= 0.9 * sum(inside) and sum(inside) > 0 and max(allocated) <> 4096
  from $folders join (select parent as path, sum(allocated) as inside from $listed group by parent) using (path)
  where allocated is not null
)
