create or replace view entries as
select * exclude ($internal, $version_only) from $entries;

create or replace view files as
from entries where kind = 'file';

create or replace view versions as
select * exclude ($internal) from $versions;

create or replace macro entries_at(moment) as table
select * exclude ($version_only) from versions
where valid_from <= moment::timestamptz and (valid_to is null or valid_to > moment::timestamptz);

create or replace view directories as
from $directories;

create or replace view sources as
from $sources;

create or replace view scans as
select * exclude (inherited) from $scans where not inherited order by started_at;

create or replace view scan_errors as
select scan, scanned_at, host, path, kind, message from $errors;

create or replace view conf as
from $conf;
