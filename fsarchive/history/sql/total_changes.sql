create or replace temp table changed_totals as
select *, $time as valid_from from (select $columns from $new except select $columns from $old);

insert into new_totals by name from changed_totals;

insert into old_totals by name
select $columns, valid_from, $time as valid_to from $old
anti join (from totals anti join changed_totals using (parent, name)) using (parent, name)
