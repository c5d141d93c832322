"""Compacting a plain tree of Parquet files whose names begin with their hour. These are the user's own files."""

import os
import re
import stat
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import partial, reduce
from itertools import chain
from operator import and_
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from fsarchive.errors import BusyError, ConfirmationError, DamagedError, option, system_errors
from fsarchive.parquet_tools.compaction import Compacted, Joined, Plan, codec_named
from fsarchive.posix import durable, swapping

_PREFIX = re.compile(r"(\d{8}\.\d\d(?:-PT\d+H)?)\.")
_ROW_GROUP_BYTES = 64 << 20  # in memory


class Input(NamedTuple):
    path: Path
    status: os.stat_result
    metadata: pq.FileMetaData


def compact_folder(root: Path, plan: Plan, *, yes: bool) -> Compacted:
    writes, done, left_alone = yes and not plan.dry_run, list[Joined](), list[str]()

    def work_on(folder: Path) -> None:
        with swapping.folder_lock(folder) if writes else ExitStack():
            groups = list(_groups(folder, plan, left_alone))
            run = by_prefix.map if plan.spawn_thread == "by-prefix" else map
            done.extend(run(partial(_join, plan) if writes else _described, groups))

    with system_errors(f"compact {root}"), plan.pool() as by_prefix, plan.pool() as by_directory:
        list(by_directory.map(work_on, _folders(root)))
    report = Compacted(str(root), sorted(done), sorted(left_alone), not writes)
    if done and not yes and not plan.dry_run:
        raise ConfirmationError(
            f"this replaces your own files; to go on, add {option('yes', True)}", repr(report)
        )
    return report


def _folders(root: Path) -> Iterator[Path]:
    def fail(error: OSError) -> None:
        raise error

    for folder, subfolders, _ in os.walk(root, onerror=fail):
        subfolders[:] = [name for name in subfolders if not name.startswith(swapping.WORK)]
        yield Path(folder)


def _groups(folder: Path, plan: Plan, left_alone: list[str]) -> Iterator[list[Input]]:
    by_prefix = defaultdict(list)
    for path in sorted(folder.iterdir()):
        if (match := _PREFIX.match(path.name)) and stat.S_ISREG((status := path.lstat()).st_mode):
            try:
                by_prefix[match[1]].append(Input(path, status, pq.read_metadata(path)))
            except (OSError, pa.ArrowInvalid):
                left_alone.append(f"{path}: left alone, as it cannot be read as Parquet")
    for prefix, files in by_prefix.items():
        schemas = [file.metadata.schema.to_arrow_schema() for file in files]
        if not all(schema.equals(schemas[0]) for schema in schemas):
            left_alone.append(f"{folder / prefix}.*: left alone, as their schemas differ")
        elif chosen := plan.chosen(files, lambda file: file.status.st_size):
            yield chosen
    if any(folder.glob(f"{swapping.WORK}*")):
        left_alone.append(
            f"{folder}: an interrupted compaction left links here; "
            f"run it with {option('yes', True)} to settle them"
        )


def _stem(files: list[Input]) -> Path:
    return files[0].path.with_name(".".join(files[0].path.name.split(".")[:2]))


def _described(files: list[Input]) -> Joined:
    return Joined(f"{_stem(files)}.*", len(files), sum(file.status.st_size for file in files))


def _join(plan: Plan, files: list[Input]) -> Joined:
    with swapping.swap_space(files[0].path.parent) as work:
        try:
            *written, empty = _write(files, work, plan)
        except pa.ArrowInvalid as error:
            raise DamagedError(
                f"cannot read one of {_stem(files)}.*, so all are left alone: {error}"
            ) from error
        stamps = ((file.path.lstat(), file.status) for file in files)
        if any(
            (now.st_ino, now.st_ctime_ns, now.st_size) != (was.st_ino, was.st_ctime_ns, was.st_size)
            for now, was in stamps
        ):
            raise BusyError(
                f"one of {_stem(files)}.* changed while they were being joined, so all are left alone"
            )
        token, size = work.name.removeprefix(swapping.WORK), sum(path.stat().st_size for path in written)
        new = {
            Path(f"{_stem(files)}.{token}-{number:04}.parquet"): path for number, path in enumerate(written)
        }
        swapping.swap(work, [file.path for file in files], new, empty)
    return _described(files)._replace(files_after=len(written), bytes_after=size)


def _write(files: list[Input], work: Path, plan: Plan) -> Iterator[Path]:
    """Write the joined files, and then one without rows. Each gets permissions no wider than those of any input."""
    first = next((file for file in files if file.metadata.num_row_groups), files[0])
    schema, columns = pq.read_schema(first.path), first.metadata.schema
    own = first.metadata.row_group(0).column(0).compression if first.metadata.num_row_groups else "zstd"
    options = {
        "compression": plan.compression or codec_named(own),
        "use_deprecated_int96_timestamps": any(column.physical_type == "INT96" for column in columns),
    }

    def write(path: Path, row_groups: Iterator[pa.Table]) -> Path:
        with durable.create(path) as file:
            with pq.ParquetWriter(file, schema, **options) as writer:
                for rows in row_groups:
                    writer.write_table(rows, len(rows))
                    if file.tell() >= plan.maximum_size:
                        break
            durable.sync(file)
        with suppress(PermissionError):
            os.chown(path, first.status.st_uid if os.geteuid() == 0 else -1, first.status.st_gid)
        same_group = all(file.status.st_gid == path.stat().st_gid for file in files)
        path.chmod(reduce(and_, (file.status.st_mode for file in files), 0o777 if same_group else 0o707))
        return path

    row_groups, number = _row_groups(files, min(_ROW_GROUP_BYTES, plan.maximum_size)), 0
    while (rows := next(row_groups, None)) is not None or not number:
        number += 1
        yield write(work / f"joined-{number}", chain([] if rows is None else [rows], row_groups))
    yield write(work / "empty", iter(()))


def _row_groups(files: list[Input], size: int) -> Iterator[pa.Table]:
    buffered: list[pa.RecordBatch] = []
    buffered_bytes = 0
    for file in files:
        row_bytes = sum(
            file.metadata.row_group(n).total_byte_size for n in range(file.metadata.num_row_groups)
        )
        batch_rows = min(65_536, max(1, size * file.metadata.num_rows // max(1, row_bytes)))
        with pq.ParquetFile(file.path, pre_buffer=False) as parquet:
            for batch in filter(len, parquet.iter_batches(batch_rows)):
                buffered.append(batch)
                buffered_bytes += batch.nbytes
                if buffered_bytes >= size:
                    yield pa.Table.from_batches(buffered)
                    buffered, buffered_bytes = [], 0
    if buffered:
        yield pa.Table.from_batches(buffered)
