-- DuckDB checks the pages of a sealed file as it reads them. So a file passes now if its footer has the recorded
-- digest, and otherwise is checked whole.
set global parquet_metadata_cache = true;
set variable fsarchive_files = $files;
set variable fsarchive_names = list_distinct([$any_file] || [f.path for f in getvariable('fsarchive_files') if f.footer.digest is not null]);
set variable fsarchive_files = (
  select coalesce(list(f), []) from unnest(getvariable('fsarchive_files')) files(f)
  anti join ($digests) on (f.path = path and f.footer.digest = digest));
set variable fsarchive_names = [f.path for f in getvariable('fsarchive_files')];
set variable fsarchive_is_intact = (
  select if(count(*) = 0, true, error(min(f.path) || ' is lost or does not match its checksum; run fsarchive check'))
  from unnest(getvariable('fsarchive_files')) files(f)
  anti join (select filename, sha256(content) as found from read_blob(getvariable('fsarchive_names')))
  on (f.path = filename and f.sha256 = found));
