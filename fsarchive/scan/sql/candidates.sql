select * exclude (same) from (
  select old.name is not null and $same_content as same, $observed, $carried,
         case when same then $flag end as content_flag
  from $listed new left join $recorded old on $same_entry
  where old.name is null or old.last_seen is not null or $differ or (old.kind = 'file' and $lacking)
)
