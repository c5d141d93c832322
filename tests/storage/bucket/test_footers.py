import io

import pyarrow as pa
import pyarrow.parquet as pq

from fsarchive.storage.footers import row_groups


def parquet(groups):
    table, file = pa.table({"n": range(groups), "text": ["a"] * groups}), io.BytesIO()
    pq.write_table(table, file, row_group_size=1, use_dictionary=False, store_schema=False)
    return file.getvalue()


def test_row_groups_lie_where_pyarrow_says():
    metadata = pq.read_metadata(io.BytesIO(data := parquet(20)))
    columns = [(group.column(0), group.column(1)) for group in map(metadata.row_group, range(20))]
    assert row_groups(data[4:], len(data)) == [
        range(first.data_page_offset, last.data_page_offset + last.total_compressed_size)
        for first, last in columns
    ]
    assert row_groups(data[-99:], len(data)) == []


def test_no_flipped_bit_raises_or_leads_out_of_the_file():
    data = parquet(2)
    for position in range(len(data)):
        for bit in range(8):
            damaged = data[:position] + bytes([data[position] ^ 1 << bit]) + data[position + 1 :]
            assert all(0 <= group[0] <= group[-1] < len(data) for group in row_groups(damaged, len(data)))
