with judged as materialized (
  select host, path, case when list_contains($storing, source) then digest end as digest, coalesce($is_removed, false) as is_removed from $versions v
), lost as materialized (
  select digest, size from $pieces
  where start = 0 and size > 0 and digest in (select digest from judged group by digest having bool_and(is_removed))
)
select (select count(*) from judged where is_removed), (select coalesce(sum(size), 0) from lost),
       (select list(distinct host || ':' || path) from judged semi join lost using (digest))
