-- Prune may have dropped the permissions that held at a pruned scan, so its errors show only if nothing was ever closed.
select * exclude (parent, name, moment, closed) from (select *, $closed as closed from $rows) e
anti join (from $former where is_end) f on f.source = e.source and f.parent = e.path and moment < until
anti join (from $former where is_end) g on g.source = e.source and g.parent = parent_of(e.path) and moment < until
where $is_open and (closed is null or not $is_pruned)
