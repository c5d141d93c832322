-- Rows are grouped into small buckets. Only buckets whose hash differs, or that have work left, are compared
-- row by row. Joins of such wide rows do not spill well, so this is done in rounds of a bounded size.
select list(bucket) from (
  select bucket, (sum(bytes) over (rows unbounded preceding) // $round_bytes)::integer as round
  from (
    select $bucket as bucket, sum(hash) as hashes, bool_or(unfinished) as unfinished,
           sum(300 + strlen(parent) + strlen(name)) as bytes
    from (
      select parent, name, (hash($listed) >> 1)::bigint as hash, false as unfinished from $new
      union all
      select parent, name, -(hash($listed) >> 1)::bigint, last_seen is not null or (kind = 'file' and $lacking)
      from $old old
    )
    group by bucket
  )
  where hashes <> 0 or unfinished
)
group by round
