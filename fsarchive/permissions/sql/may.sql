coalesce(case
  when $owns then not is_known or mode & (64 * $bit) > 0
  when not is_known then false
  when acl is null or mode & 56 = 0 or not regexp_matches(acl, '(^|,)mask::')
    then mode & if($is_in_group, 8 * $bit, $bit) > 0
  when regexp_matches(acl, $as_user) then regexp_matches(acl, $as_user || $letters) and mode & (8 * $bit) > 0
  when $is_in_group or regexp_matches(acl, $in_groups)
    then mode & (8 * $bit) > 0 and (
      regexp_matches(acl, $in_groups || $letters) or ($is_in_group and regexp_matches(acl, '(^|,)group::' || $letters)))
  else mode & $bit > 0
end, false)
