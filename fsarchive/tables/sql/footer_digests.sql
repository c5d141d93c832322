select file_name as path, bit_xor(md5_number(line))::varchar as digest
from (
  select file_name, concat_ws(',', row_group_id, row_group_num_rows, column_id, num_values, type, compression,
                              dictionary_page_offset, data_page_offset, total_compressed_size, [
                                stats_null_count::varchar, stats_min, stats_max, stats_min_value, stats_max_value]) as line
  from parquet_metadata($paths)
  union all
  select file_name, [column_id::varchar, name, type, repetition_type, num_children::varchar, duckdb_type]::varchar from parquet_schema($paths)
  union all
  select file_name, num_rows::varchar from parquet_file_metadata($paths)
)
group by file_name
