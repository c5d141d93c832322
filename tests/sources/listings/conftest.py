import pytest


@pytest.fixture
def load(arc, tmp_path):
    def load(content, name="listing", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return arc.import_(tmp_path / name, **{"host": "friend"} | options)

    return load


def rows(arc, columns, where="kind <> 'dir'"):
    found = arc.sql(f"select path, {columns} from entries where {where}").rows()
    return {path: rest[0] if len(rest) == 1 else tuple(rest) for path, *rest in found}


def is_complete(arc, folder):
    return next(iter(arc.sql(f"select complete from directories where path = '{folder}'").rows()))[0]
