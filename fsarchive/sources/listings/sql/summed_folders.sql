-- Disk usage tools give a folder the size of all that is in it, and may list only some of that.
with sized as (
  select path, stated_size as stated, coalesce(bytes, 0) as inside, coalesce(children, 0) as children
  from $folders left join (
    select parent as path, sum(stated_size) as bytes, count(*) as children,
           bool_or(kind = 'dir' and stated_size is null) as has_unsized_folder
    from $listed group by parent
  ) using (path)
  where stated_size is not null and has_unsized_folder is not true
)
select path, 'the table states more bytes for it than it lists in it; export the files too' as message
from sized
where (select sum(stated) >= 0.9 * sum(inside) from sized)
  -- A folder has a size of its own too: one block, or some bytes for each name in it.
  and 4096 not in (stated, stated - inside) and stated - inside > 64 + 512 * children
