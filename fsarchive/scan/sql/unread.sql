select parent, name, coalesce(size, 0) as size from $candidates c
where kind = 'file' and $wanted
qualify not $one_name or coalesce(nlink, 1) = 1 or content_flag <> 'unsettled'
  or row_number() over (partition by case when nlink > 1 then $c_identity end order by parent, name) = 1
