-- The files that have more names than are recorded as links.
select source, $same_file$also from $links
group by source, $same_file having count(distinct (parent, name)) < max(nlink)
