select t.* replace (case when t.status = 'pruned' then 'absent' else t.status end as status)
from $theirs t left join $mine m on (t.source = m.source and t.id = m.id)
where not list_contains($skipped, t.source) and (m.id is null or (m.status = 'absent' and t.status in $retained_statuses))
