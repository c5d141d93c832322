-- One file may be recorded by several sources, of which only one has seen it go. A listing may be older than its import.
select role, id, host, source, path, parent, name, kind, size, allocated, link_target, sha256, sparse_digest, md5,
       sample_digest, digest, volume, checked_at, in_zip, facts, fleeting,
       coalesce(doubt, case when max(ended_at) over same
                                 > if(medium = 'listing' and min(source) over same <> max(source) over same, '-infinity', checked_at)
                            then 'it may be a file that another scan has found gone; scan it again' end) as doubt
from $identified
window same as (partition by file)
