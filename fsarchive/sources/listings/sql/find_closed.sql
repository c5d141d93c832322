-- The empty folders that not everyone may read, unless the non-empty folders show that find had the
-- permission. 365 is r-xr-xr-x, 45 is ---r-xr-x, and 40 is ---r-x---.
with entered as (
  select distinct uid, gid, mode & 365 as rights from $folders semi join $holders using (path) where mode is not null
)
select path from $folders f
where path not in (from $holders) and mode & 365 <> 365
  and not exists (
    from entered e where e.uid = f.uid and (e.rights & f.mode) = e.rights and (e.gid = f.gid or e.rights & 40 = 0)
  )
  -- Only root enters the private folders of two users.
  and (select count(distinct uid) from entered where rights & 45 = 0) < 2
