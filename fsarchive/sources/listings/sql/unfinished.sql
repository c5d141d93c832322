-- The folders that a walk had not finished at its last line: those above that line, and their subfolders that
-- it may have named but not entered.
select path from $folders
where list_contains($above, path)
   or (list_contains($above, parent) and path not in (from $holders))
   or (path = $last and $is_cut)
