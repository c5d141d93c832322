select host, $same_file, max(valid_from) as seen_from from $links
group by all having count(distinct (source, parent, name)) < max(nlink)
