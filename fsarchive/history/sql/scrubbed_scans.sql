-- A refresh of just that folder stays as a link in its source's chain, but no longer says which folder.
select * replace (case when $here then null else path end as path) from $scans
where not ($here) or (not is_within(root, $path) and status not in ('failed', 'interrupted'))
