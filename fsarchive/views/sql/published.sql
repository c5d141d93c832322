-- Follow the newest manifest to the pages of the index, and those to the unlabelled documents. See docs/format.md.
create or replace temp macro fsarchive_copies(names) as
  [$empty] || ['public/catalog/' || name || '.json' for name in names] || ['public/spare/catalog/' || name || '.json' for name in names];
-- A document's name ends in the start of its checksum. Of its two copies, one must match.
create or replace temp macro fsarchive_documents(names) as (
  select if(count(*) = len(list_distinct(names)), coalesce(list(content order by name), []),
            error('a document of the archive is lost or damaged; run fsarchive check'))
  from (select distinct parse_filename(filename, true) as name, decode(content) as content
        from read_blob(fsarchive_copies(names)) where sha256(content) ^@ split_part(parse_filename(filename, true), '-', 2) and filename like '%.json'));

set variable fsarchive_names = (
  select coalesce(max(parse_filename(file)), error('start DuckDB in the folder of the archive'))
  from glob(['manifests/[0-9]*.json', 'public/spare/manifests/[0-9]*.json']));
set variable fsarchive_names = (
  select if(count(distinct content) = 1, (any_value(content)->'pages')::varchar[], error('the manifest is damaged; run fsarchive check'))
  from read_text(['manifests/' || getvariable('fsarchive_names'), 'public/spare/manifests/' || getvariable('fsarchive_names')]));
set variable fsarchive_names = (
  select coalesce(list(e.value), []::varchar[])
  from (select unnest(map_entries(page::json::map(varchar, varchar))) as e
        from (select unnest(fsarchive_documents(getvariable('fsarchive_names'))) as page))
  where split_part(e.key, '/', 1) = 'public');
set variable fsarchive_documents = fsarchive_documents(getvariable('fsarchive_names'));
-- A large table has its files in slices, which are joined here and put in its place.
set variable fsarchive_slices = (
  select coalesce(list({'source': source, 'of': entry.key, 'names': entry.value}), [])
  from (select content->>'id' as source, unnest(map_entries((content->'slices')::map(varchar, varchar[]))) as entry
        from unnest(getvariable('fsarchive_documents')) documents(content)));
set variable fsarchive_names = list_sort(flatten([sliced.names for sliced in getvariable('fsarchive_slices')]));
set variable fsarchive_documents = (
  with slices as (
    select unnest(getvariable('fsarchive_names')) as name, unnest(fsarchive_documents(getvariable('fsarchive_names'))) as content
  ), tables as (
    select source, "of", {'current': flatten(list(content->'$$.current[*]' order by name)),
                          'history': flatten(list(content->'$$.history[*]' order by name))} as lists
    from (select source, "of", unnest(names) as name from (select unnest(getvariable('fsarchive_slices'), max_depth := 2)))
    join slices using (name) group by all
  )
  select coalesce(list(if(patch is null, content, json_merge_patch(content, patch)::varchar)), [])
  from unnest(getvariable('fsarchive_documents')) documents(content)
  left join (select source, json_object('tables', json_group_object("of", lists)) as patch from tables group by source)
  on source = (content->>'id'));
set variable fsarchive_sources = (
  select coalesce(list(from_json(content, json_merge_patch(
    '{"id": "VARCHAR", "host": "VARCHAR", "root": "VARCHAR", "origin": "VARCHAR", "head": "VARCHAR", "has_links": "BOOLEAN",
      "mounts": "MAP(VARCHAR, VARCHAR)", "scanned_at": "BIGINT", "fully_scanned_at": "BIGINT", "pruned": "BIGINT[][]", "settings": "JSON",
      "tables": {"entries": {"current": [$file], "history": [$file]},
                 "totals": {"current": [$file]}, "moves": {"history": [$file]}}}', json_object('settings', $settings::json))) order by content), [])
  from unnest(getvariable('fsarchive_documents')) documents(content) where json_exists(content, '$$.root'));
set variable fsarchive_catalog = (
  select coalesce(any_value(content), '{}')::json from unnest(getvariable('fsarchive_documents')) documents(content)
  where json_exists(content, '$$.label'));
set variable fsarchive_names = [parse_filename(path, true) for path in [getvariable('fsarchive_catalog')->>'$$.contents.path'] if path is not null];
set variable fsarchive_contents = coalesce(fsarchive_documents(getvariable('fsarchive_names'))[1], '{}')::json;

set variable fsarchive_logs = [from_json(record, '$file') for record in list_concat(
  getvariable('fsarchive_catalog')->'$$.scans[*]', getvariable('fsarchive_catalog')->'$$.errors[*]',
  getvariable('fsarchive_catalog')->'$$.tags[*]', getvariable('fsarchive_contents')->'$$.pieces[*]')];
set variable fsarchive_scans = [$empty] || (getvariable('fsarchive_catalog')->>'$$.scans[*].path');
set variable fsarchive_errors = [$empty] || (getvariable('fsarchive_catalog')->>'$$.errors[*].path');
set variable fsarchive_tags = [$empty] || (getvariable('fsarchive_catalog')->>'$$.tags[*].path');
set variable fsarchive_pieces = [$empty] || (getvariable('fsarchive_contents')->>'$$.pieces[*].path');
set variable fsarchive_packs = [$empty] || (getvariable('fsarchive_contents')->>'$$.packs[*].path');
set variable fsarchive_conf = from_json(coalesce(getvariable('fsarchive_catalog')->'conf', '[]'),
                                        '[{"host": "VARCHAR", "key": "VARCHAR", "value": "VARCHAR", "removed": "BOOLEAN"}]');
set variable fsarchive_has_links = len(getvariable('fsarchive_sources')) > 1
  and list_bool_or([s.has_links for s in getvariable('fsarchive_sources')]);
$lists

$checking
create or replace view fsarchive_running as
select * replace (make_timestamptz(scanned_at) as scanned_at, make_timestamptz(started_at) as started_at,
                  make_timestamptz(finished_at) as finished_at)
from (select unnest(from_json(run, $scans)) from unnest(getvariable('fsarchive_catalog')->'$$.running.*') runs(run));
