-- Folders with their own amounts.
select parent, name, path_of(parent, name) as path, false as is_settled,
       allocated as total_allocated, ($is_unseen)::bigint as total_errors
from $entries where kind = 'dir'
