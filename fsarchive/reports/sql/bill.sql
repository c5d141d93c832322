select $keys, sum(byte_time) / 1e12 / $month as tb_months,
       if(sum(byte_time) filter (rate is null) <> 0, null, sum(byte_time * rate)) / 1e12 / $month as cost
from (
  select *, $rate as rate, space::hugeint * (least(ended, $end) - greatest(began, $start)) as byte_time
  from $rows where began < $end and ended > $start
)
group by $order
having coalesce(tb_months > 0, sum(files) > 0)
order by tb_months desc nulls last, $order
