"""The files that a repair has taken out of the archive. They stay until the user has them deleted."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

import msgspec

from fsarchive.errors import DamagedError
from fsarchive.repository.catalog import Catalog, Contents
from fsarchive.repository.store import Store
from fsarchive.storage.files import ASIDE, File, Files


def put(store: Store, path: str) -> None:
    """Set a file aside. If one with that path was set aside before, both are kept."""
    target = f"{ASIDE}/{path}"
    if store.backend.size(path) is None:
        return
    if store.backend.size(target) is not None:
        store.backend.move(target, f"{target}.{os.urandom(4).hex()}")
    store.backend.move(path, target)


def take(store: Store, files: Iterable[File]) -> None:
    for file in files:
        put(store, file.path)


def originals(store: Store) -> set[str]:
    """The original paths of the set-aside files, and of the files that they name.

    Vacuum sets these aside too, as a repair may need them.
    """
    named = (file.path for _, contents in _lists_of_contents(store) for file in contents.files())
    return {*(path.removeprefix(f"{ASIDE}/") for path in store.backend.walk(ASIDE)), *named}


def amount(store: Store) -> tuple[int, int]:
    """Their number and their bytes."""
    sizes = [store.backend.size(path) or 0 for path in store.backend.walk(ASIDE)]
    return len(sizes), sum(sizes)


def delete(store: Store, keep: Callable[[str, Files], bool] = lambda *_: False) -> tuple[int, int]:
    """For each earlier list of contents, `keep` is called with its compartment and its pieces.

    Such lists hold no file names.
    """
    kept = set[str]()
    for path, contents in _lists_of_contents(store):
        pieces = _intact(store, contents.pieces)
        if len(pieces) == len(contents.pieces) and keep(_compartment(path), pieces):
            kept |= {path, *(f"{ASIDE}/{file.path}" for file in contents.files())}
    sizes = {path: store.backend.size(path) or 0 for path in store.backend.walk(ASIDE) if path not in kept}
    for path in sizes:
        store.backend.delete(path)
    return len(sizes), sum(sizes.values())


def delete_tables(store: Store) -> None:
    """Delete all set-aside files except those that hold or list stored contents."""
    kept = {path for path, _ in _lists_of_contents(store)}
    for path in list(store.backend.walk(ASIDE)):
        if path not in kept and ("/data/" not in path or "/data/tables/" in path):
            store.backend.delete(path)


def declared_files(store: Store, compartments: Collection[str], name: str) -> list[str]:
    """The set-aside files of a declared table, as the catalogs that were set aside with them tell."""
    paths, its = list(store.backend.walk(ASIDE)), set[str]()
    for path in (path for path in paths if path.endswith(".json") and _compartment(path) in compartments):
        with suppress(msgspec.DecodeError, DamagedError):
            tables = msgspec.json.decode(store.backend.read(path), type=Catalog).declared
            its |= {f"{ASIDE}/{file.path}" for table in tables if table.name == name for file in table.files}
    return [path for path in paths if path in its or path.rpartition(".")[0] in its]


def lost_files(store: Store) -> Iterator[File]:
    """The files of dropped contents of which the archive has no good copy."""
    return (
        file
        for _, contents in _lists_of_contents(store)
        for file in _readable(store, contents.files())
        if not _intact(store, (file,))
    )


def contents(store: Store, compartment: str) -> Iterator[Contents]:
    """Earlier lists of contents, with those of their files that are intact, here or in their old places."""
    for path, contents in _lists_of_contents(store):
        if _compartment(path) == compartment:
            yield Contents(_intact(store, contents.pieces), _intact(store, _readable(store, contents.packs)))


def _lists_of_contents(store: Store) -> Iterator[tuple[str, Contents]]:
    for path in store.backend.walk(ASIDE):
        with suppress(msgspec.DecodeError, DamagedError):
            if path.endswith(".json") and store.backend.read(path, 0, 9) == b'{"pieces"':
                yield path, msgspec.json.decode(store.backend.read(path), type=Contents)


def _compartment(path: str) -> str:
    return path.split("/")[1]


def _readable(store: Store, files: Files) -> Files:
    """Those in cold storage, here or in their old places, count neither as lost nor as intact."""
    cold = store.cold([*files, *map(_as_set_aside, files)])
    return tuple(file for file in files if file not in cold and _as_set_aside(file) not in cold)


def _as_set_aside(file: File) -> File:
    return replace(file, path=f"{ASIDE}/{file.path}")


def _intact(store: Store, files: Files) -> Files:
    copies = ((file, _as_set_aside(file)) for file in files)
    # A store remembers that a file was intact, though vacuum may have set it aside since.
    present = ((file for file in each if store.backend.size(file.path) is not None) for each in copies)
    found = (next(filter(store.is_intact, each), None) for each in present)
    return tuple(filter(None, found))
