create or replace macro row_key(path) as
  case when path = '/' then '000' else printf('%03d', depth_of(path)) || path end;

-- Rounded down, also before 1970.
create or replace macro millis_of(moment) as
  (epoch_us(moment) - (epoch_us(moment) % 1000 + 1000) % 1000) // 1000;

create or replace view dir_table as
with described as (
  select host, path, 'dir' as colf, visibility, executable, hidden, mtime, size, null as md5
  from entries where kind = 'dir'
  union all
  select host, path,
         printf('%016x', (9223372036854775807::hugeint - coalesce(millis_of(mtime), 0))::ubigint) as colf,
         visibility, executable, hidden, mtime, size, md5
  from versions where kind <> 'dir'
  qualify row_number() over (partition by host, path, colf order by valid_from desc) = 1
), cells as (
  select host, path, colf, visibility, unnest(['exec', 'hidden', 'lastmod', 'length', 'md5']) as colq,
         unnest([executable::varchar, hidden::varchar, millis_of(mtime)::varchar, size::varchar, md5]) as value
  from described
  union all
  select d.host, d.path, 'dir', coalesce(e.visibility, ''), 'counts',
         concat_ws(',', d.dirs, d.files, d.total_dirs, d.total_files)
  from directories d
  left join (from entries where kind = 'dir') e on (d.host = e.host and d.path = e.path)
)
select row_key(path) as "row", colf, colq, visibility as vis, value, host from cells where value is not null;

create or replace view index_table as
select unnest(['f' || name, 'r' || reversed(name)]) as "row", 'i' as colf, row_key(path) as colq,
       visibility as vis, null::varchar as value, host
from entries where path <> '/';

create or replace view data_table as
with pieces as not materialized (
  -- Content that several labels hold is shown once.
  from $pieces qualify compartment = min(compartment) over (partition by digest)
), contents as not materialized (
  select max(md5) as md5, sha256, case when count(distinct host) = 1 then min(host) end as host,
         case when bool_or(visibility = '') then ''
              else string_agg(distinct '(' || visibility || ')', '|' order by '(' || visibility || ')') end as vis
  from versions where sha256 is not null
  group by sha256
), chunks as not materialized (
  -- A hole is kept as one piece without bytes, and shown as chunks of zeros.
  select * exclude (length), least(length - step, unit) as length,
         row_number() over (partition by digest order by start, step) - 1 as number
  from (
    select *, case when pack is not null then length when chunk_size > 0 then chunk_size else 1048576 end as unit,
           unnest(range(0, length, unit)) as step
    from pieces
  )
)
select md5 as "row", 'refs' as colf, md5(path) || chr(0) || field as colq, visibility as vis,
       encode(text) as value, host, sha256
from (select * exclude (md5), unnest(['name', 'filext']) as field, unnest([path, ext]) as text from files)
join (select md5, sha256 from contents) using (sha256)  -- a file that was only hashed as a twin has no MD5
where text is not null and sha256 in (select digest from pieces)
union all
select md5, '~chunk', printf('%08x%08x', chunk_size, number), vis,
       if(sha256(data) = coalesce(chunk, digest), data,
          error('damaged object: the pack ' || pack || '.parquet does not match its checksum; run `fsarchive check`')),
       host, sha256
from contents join chunks on (sha256 = digest) left join (select pack, slot, data from $packs) using (pack, slot)
where pack is not null
union all
select md5, '~chunk', printf('%08x%08x', chunk_size, number), vis, repeat('\x00'::blob, length), host, sha256
from contents join chunks on (sha256 = digest) where pack is null
union all
select md5, '~chunk', printf('%08x%08x', chunk_size, (select count(*) from chunks where chunks.digest = sha256)),
       vis, ''::blob, host, sha256
from contents join pieces on (sha256 = digest and start = 0);
