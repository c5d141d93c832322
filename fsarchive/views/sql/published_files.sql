set variable fsarchive_$name = list_concat([$empty], flatten([[f.path for f in s.tables.$part] for s in getvariable('fsarchive_sources')]));
set variable fsarchive_${name}_owners = list_concat([0], flatten(
  list_transform(getvariable('fsarchive_sources'), lambda s, number: [number for f in s.tables.$part])));
