select c.* replace (
         m.path as path, m.parent as parent, m.name as name, m.kind as kind, m.size as size, 0::bigint as allocated,
         m.link_target as link_target, m.sha256 as sha256, m.sparse_digest as sparse_digest, m.digest as digest,
         null::varchar as md5, null::varchar as sample_digest, struct_update(c.facts, is_member := true) as facts,
         case when c.doubt is not null then 'its container is in doubt: ' || c.doubt
              when not m.is_whole then 'it could not be unpacked: ' || m.problem
              when m.kind = 'symlink' and m.link_target is null then 'its target is not recorded'
              when m.kind not in ('file', 'symlink') then 'its kind is not known' end as doubt),
       $also
from (select *, $is_whole as is_whole from $members) m join $files c on c.source = m.source and c.path = m.container
where m.kind <> 'dir'
