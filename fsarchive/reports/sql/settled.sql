-- The folders that were judged need no further look, nor do those inside one that is listed.
delete from $pending where key in (
  select key from $tops
  union all
  select p.key from $pending p asof join (from $judged where stranger is null) j on p.host = j.host and p.key >= j.key
  where is_within(p.path, j.path)
)
