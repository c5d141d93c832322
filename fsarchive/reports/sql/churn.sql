with above as materialized (
  from (select source, parent, unnest($above) as folder from (select distinct source, parent from $changed))
  semi join $sources s on source = s.id and is_within(folder, s.root)
), hit as materialized (
  select * from (
    select source, since, until, folder, sum(files) as changed
    from $changed join above using (source, parent) where fate <> 'added'
    group by all having changed >= $min_files
  ) join $files_before using (source, since, until, folder)
  where changed > $over * files
), subfolders as (
  select source, since, until, parent_of(folder) as folder, count(*) as count, sum(files) as files, sum(changed) as changed
  from hit group by all
), hit_as_a_whole as materialized (
  -- A folder gives way to its subfolders that were hit, if they are at most ten and the rest of it is under the share.
  -- But if several of them hold over 80% of its files, it describes the damage better than they do.
  select h.* from hit h left join subfolders s using (source, since, until, folder)
  where s.count is null or s.count > 10 or s.count > 1 and s.files > 0.8 * h.files
     or h.changed - s.changed > $over * (h.files - s.files)
), listed as materialized (
  -- The topmost. Of two periods with one end, the longer has all the damage.
  select row_number() over () as id, * from hit_as_a_whole
  anti join (
    select h.source, h.since, h.until, h.folder
    from (select *, unnest(list_append(ancestors_of(folder), folder)) as outer_folder from hit_as_a_whole) h
    join hit_as_a_whole o on o.source = h.source and o.until = h.until and o.folder = h.outer_folder
    where o.since < h.since or o.since = h.since and o.folder <> h.folder
  ) using (source, since, until, folder)
), inside as materialized (
  select id, c.* from listed join above using (source, folder) join $changed c using (source, since, until, parent)
), counts as (
  select id, coalesce(sum(files) filter (fate = 'rewritten'), 0)::bigint as rewritten,
         coalesce(sum(files) filter (fate = 'renamed'), 0)::bigint as renamed,
         coalesce(sum(files) filter (fate = 'removed'), 0)::bigint as removed,
         min(first_at) as first_at, max(last_at) as last_at
  from inside group by id
), words as (
  select id, 'owners' as kind, owner as word, sum(files) as files from inside where fate <> 'added' group by all
  union all
  select id, 'extensions', new_ext, sum(files)
  from inside anti join (select id, old_ext as new_ext from inside) using (id, new_ext) group by all
), commonest as (
  select id, kind, array_to_string(list(word order by files desc, word)[:3], ', ') || if(count(*) > 3, ' and more', '') as text
  from words where word is not null group by id, kind
)
select changed / files as share, files::bigint as files, rewritten, renamed, removed,
       extensions.text as new_extensions, owners.text as owners,
       before.id as scan_before, before.scanned_at as before_at, last_at as scanned_at, before.host, folder as path
from listed l join counts using (id)
left join commonest extensions on extensions.id = l.id and extensions.kind = 'extensions'
left join commonest owners on owners.id = l.id and owners.kind = 'owners'
asof join (select id, host, source, scanned_at from $scans where status in $retained_statuses) before
  on before.source = l.source and before.scanned_at < first_at
order by changed desc, before.host, folder, last_at
