-- The last folder with an edited entry; and whether any edited entry is or was a hard link.
select max(parent), bool_or($may_be_link) or exists (from (from $stored where $may_be_link) semi join $edits using (parent, name))
from $edits
