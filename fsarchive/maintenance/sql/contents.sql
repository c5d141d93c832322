-- A content's pieces must follow each other from 0 to its size, each in a slot that its pack has.
select digest, any_value(size) as size, coalesce(bool_or(suspect), false) as suspect,
       -- Only an entry says whether the digest is a sparse one. Without an entry, the amount of holes decides.
       coalesce(any_value(is_sparse), coalesce(sum(length) filter (pack is null), 0) > 4294967296) as is_sparse,
       -- A chunk that was recorded as a content while it was uploaded, and has since become part of another.
       count(*) = 1 and any_value(is_sparse) is null and not coalesce(bool_or(suspect), false)
         and coalesce(digest in (select chunk from $pieces), false) as is_part,
       not (bool_and(start = follows and (pack is null or coalesce(slot < slots, false)))
            and max(start + length) = any_value(size)) as broken
from (select *, coalesce(lag(start + length) over (partition by digest order by start), 0) as follows from $pieces)
left join $packs using (pack)
left join (select digest, bool_or(sparse_digest is not null) as is_sparse from $versions group by digest) using (digest)
group by digest
