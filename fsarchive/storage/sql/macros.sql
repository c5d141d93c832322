create or replace macro path_of(parent, name) as
  case when parent in ('', '/') then parent || name else parent || '/' || name end;

create or replace macro name_of(path) as
  case when path = '/' then '/' else string_split(path, '/')[-1] end;

create or replace macro parent_of(path) as
  case when path = '/' then '' else left(path, greatest(1, length(path) - length(name_of(path)) - 1)) end;

create or replace macro depth_of(path) as
  case when path = '/' then 0 else strlen(path) - strlen(replace(path, '/', '')) end;

create or replace macro ext_of(name, kind) as
  case when kind <> 'dir' and contains(name, '.') and (not starts_with(name, '.') or contains(ltrim(name, '.'), '.'))
       then nullif(lower(string_split(name, '.')[-1]), '') end;

-- Since 1970, in UTC.
create or replace macro day_of(time) as (epoch_us(time) // 86400000000)::integer;

-- What every path beneath a folder starts with.
create or replace macro prefix_of(folder) as
  case when folder = '/' then '/' else folder || '/' end;

create or replace macro is_within(path, folder) as
  path = folder or starts_with(path, prefix_of(folder));

-- The folder that lies `depth` levels below the root on the way to a path.
create or replace macro folder_at(path, depth) as
  case when depth = 0 then '/' else list_aggregate(string_split(path, '/')[:depth + 1], 'string_agg', '/') end;

create or replace macro ancestors_of(path) as
  list_transform(range(depth_of(path)), lambda level: folder_at(path, level));

-- The path and its ancestors, but only those at these depths. All of them would take the square of its length.
create or replace macro folders_at(path, depths) as
  [folder_at(path, level) for level in depths if level <= depth_of(path)];

-- In this order, all that lies beneath a folder follows it directly, up to its key with chr(1) added.
create or replace macro tree_key(host, path) as
  host || replace(rtrim(path, '/'), '/', chr(0));

-- Names that differ only in case, or in how accents are composed, fold to the same text.
create or replace macro folded(name) as
  case when strlen(name) = length(name) then lower(name) else replace(lower(nfc_normalize(name)), chr(962), chr(963)) end;

-- By code point; DuckDB's own reverse keeps accents behind their letters.
create or replace macro reversed(name) as
  case when strlen(name) = length(name) then reverse(name)
       else list_aggregate(list_reverse(string_split(name, '')), 'string_agg', '') end;
