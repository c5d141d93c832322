-- The files that match or could not be searched.
select host, path, valid_from, valid_to, id, has_match, $noun as what,
       if(content is null, $unhashed, reason) as reason
from $files left join $outcomes using (content)
where content is null or id is not null
