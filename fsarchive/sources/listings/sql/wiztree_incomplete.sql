select path, 'the export states more bytes and files for it than it lists' as message
from $folders f
left join (
  select parent as path, sum(coalesce(stated_size, size)) as bytes, sum(if(kind = 'dir', stated_files, 1)) as files
  from $listed group by parent
) using (path)
where f.stated_size > coalesce(bytes, 0) and f.stated_files > coalesce(files, 0)
