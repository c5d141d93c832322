from $links qualify row_number() over (partition by host, $same_file order by path_of(parent, name)) > 1
