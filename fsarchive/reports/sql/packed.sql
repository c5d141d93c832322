with shares as (
  -- No rounding can make this 100% while anything is lacking.
  select *, if(lacking = 0, 1, least(proven_bytes / greatest(all_bytes, 1), 0.999)) as proven from $shares
)
select case when is_closed then 'closed'
            when not is_computed then 'not looked into'
            when error is not null then 'incomplete'
            when format is null then 'no container'
            when files is null then 'empty'
            when unknown > 0 then 'unknown'
            when lacking = 0 then 'all unpacked'
            when lacking = files then 'only packed'
            else 'partly unpacked' end as status,
       size, all_bytes::bigint as unpacked_size, if(error is null and unknown = 0, proven, null) as share,
       host, path, folder_host, folder, if(error is null, extracted, regexp_replace(extracted, '^\w+', 'partly')) as extracted,
       case when error is not null then error
            when unknown > 0 then if(proven >= 0.001, printf('at least %.1f%%; ', floor(proven * 1000) / 10), '') || doubt
            when lacking > 0 and lacking < files then printf('%,d of %,d files and links lack a copy', lacking, files) end as reason,
       to_scan
from $containers left join shares using (id) left join $folders using (id)
