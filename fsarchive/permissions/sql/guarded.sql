-- Every version of the folders that exist now, and may refuse someone who can enter their parent.
with recorded as materialized (
  select host, source, parent, name, epoch_us(valid_from) as since, mode, uid, gid, acl, $evidence, valid_to is null as is_there
  from $versions where kind = 'dir'
), noted as materialized (
  select host, source, parent_of(path) as parent, name_of(path) as name, since, mode, uid, gid, acl, $is_known as is_known, is_whole
  from $noted
), above_roots as materialized (
  select host, source, parent_of(path) as parent, name_of(path) as name
  from (select host, id as source, unnest(ancestors_of(root)) as path from $sources)
), shared as materialized (
  -- What one source recorded of a folder above a root also applies to the host's other sources. Of their
  -- entries only the current ones count, since prune may drop the others.
  from noted union all by name
  (from recorded semi join (select host, parent, name from noted union select host, parent, name from above_roots) using (host, parent, name)
   where is_there)
), folders as materialized (
  select *, coalesce(regexp_matches(acl, '(^|,)mask::'), false) as has_entries from (
    select *, true as is_entry, true as is_whole from recorded
    union all by name from noted
    union all by name
    select seen.* exclude (is_there) replace (own.source as source, false as is_whole)
    from (select host, source, parent, name from shared union from above_roots) own
    join (
      from shared where is_known and uid >= 0
      window turns as (partition by host, parent, name order by since)
      qualify hash(mode, uid, gid, acl) is distinct from lag(hash(mode, uid, gid, acl)) over turns
      union all by name
      -- Unknown permissions count if no source knows better.
      from shared anti join (from shared where is_known) using (host, parent, name)
    ) seen using (host, parent, name) where seen.source <> own.source
  )
), suspect as materialized (
  select *, path_of(parent, name) as path, if(is_known, hash(mode, uid, gid, acl), hash(uid)) as audience,
         is_known and (has_entries or (mode & 73) & ~(mode >> 2) > 0) as may_be_unlistable
  from folders semi join (from folders where not is_known or has_entries or mode & 365 <> 365) using (source, parent, name)
  semi join (select source, parent, name from recorded where is_there union all select source, parent, name from above_roots)
  using (source, parent, name)
  qualify row_number() over (partition by source, parent, name, since order by is_entry nulls last, is_whole desc, is_known desc) = 1
), steady as materialized (
  select source, path, any_value(parent) as parent, min(audience) as audience from suspect
  group by source, path having min(audience) = max(audience) and not bool_or(may_be_unlistable) and count(distinct holder) < 2
)
select source, path, since, mode, uid, gid, acl, is_known, holder, is_whole from suspect
anti join (
  select own.source, own.path from steady own
  join steady above on above.source = own.source and above.path = own.parent and above.audience = own.audience
) using (source, path)
