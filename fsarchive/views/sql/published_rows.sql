select owned_by.host as host, owned_by.id as source, '' as visibility, r.* exclude (file), owned_by
from $rows r
join (select unnest(getvariable('$owners')) as number, generate_subscripts(getvariable('$owners'), 1) as file) using (file)
join (select {id: s.id, host: s.host, root: s.root, fully_scanned_at: s.fully_scanned_at} as owned_by, number
      from unnest(getvariable('fsarchive_sources')) with ordinality sources(s, number)) using (number)
