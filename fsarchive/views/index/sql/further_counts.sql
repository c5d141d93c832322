-- Sorting names by path is slow, and matters only for a file whose names differ in the columns.
with files as materialized (
  select ($file) as file, count(*) - 1 as names, min(hash($columns)) = max(hash($columns)) as is_alike, $firsts
  from $links group by $file having count(*) > 1
), mixed as (
  from $links semi join (select file from files where not is_alike) f on ($file) is not distinct from f.file
)
select $columns, size, names from files where is_alike
union all
select $columns, size, 1 from $further_of_mixed
