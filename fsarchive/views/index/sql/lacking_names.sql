select source, $same_file, bool_or($is_odd) as is_odd from $links
group by source, $same_file having count(distinct (parent, name)) < max(nlink)
