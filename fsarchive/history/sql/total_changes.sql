-- The totals that are new, and the stored ones that end.
with changed as materialized (select $columns from $new except select $columns from $old)
select *, $time as valid_from from changed
union all by name
select $columns, valid_from, $time as valid_to from $old
anti join (from $new anti join changed using (parent, name)) using (parent, name)
