-- What lies in a container that the user did not name, nested or not, is `packed_in` the outermost one.
select source, container, route, path, parent, name, kind, size, link_target, sha256, sparse_digest, digest, problem,
       if(not $is_inside or nesting > min(nesting) over (), container, null) as packed_in
from (select *, len(split(route, '/')) as nesting from $entries where kind <> 'dir')
where not $has_no_contents
