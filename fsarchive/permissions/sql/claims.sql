-- The children that exist now and were ever the user's own, or a folder of one of their groups.
select source, parent, name, list((since, claim) order by since)
from (
  select *, case when $owns then 'own' when is_dir and $is_in_group and $may_enter then 'group' else 'none' end as claim
  from (
    select source, parent, name, epoch_us(valid_from) as since, kind = 'dir' as is_dir, mode, uid, gid, acl, $evidence,
           valid_to is null or (list_contains($unreached, source) and path_of(parent, name) = root) as is_there
    from $versions join (select id as source, root from $sources) using (source)
    union all by name
    select source, parent_of(path) as parent, name_of(path) as name, since, true as is_dir, mode, uid, gid, acl,
           $is_known as is_known, not is_within(path, root) as is_there
    from $noted join (select id as source, root from $sources) using (source)
  )
)
group by all having bool_or(claim <> 'none') and bool_or(is_there)
