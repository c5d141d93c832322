select $keys, sum(held) / 1e12 / $month as tb_months,
       if(sum(held) filter (rate is null) <> 0, null, sum(held * rate)) / 1e12 / $month as cost
from (
  select *, $rate as rate, space::hugeint * (least(ended, $end) - greatest(began, $start)) as held
  from $rows where began < $end and ended > $start
)
group by $order
having coalesce(tb_months > 0, sum(files) > 0)
order by tb_months desc nulls last, $order
