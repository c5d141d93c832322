-- The first and last changed path, each with a closing slash; and whether any is or was a hard link.
select min(prefix_of(path_of(parent, name))), max(prefix_of(path_of(parent, name))),
       bool_or($may_be_link) or exists (from $stored semi join $edits using (parent, name) where $may_be_link)
from $edits
