create view recorded as
select *, coalesce(sha256, sparse_digest) as digest from $stored where $in_scope;

create $relation candidates as
select * exclude (same) from (
  select old.name is not null and not $new_version as same, $observed, $carried,
         case when same then $flag end as content_flag
  from listing new left join recorded old on $same_entry
  where old.name is null or old.last_seen is not null or $differ or (old.kind = 'file' and $lacking)
)
