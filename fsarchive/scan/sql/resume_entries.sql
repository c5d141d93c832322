from (from $old where parent not in (from $stale) and path_of(parent, name) <> $scope union all from $new)
where parent not in (
  select path from (select path, unnest(list_append(ancestors_of(path), path)) as above from $folders)
  where above in (from $vanished)
)
