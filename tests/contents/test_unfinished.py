"""What a run has stored when it is cut short, before any record names those bytes."""

from random import Random

import pytest

import fsarchive
from fsarchive import errors
from fsarchive.contents.arrivals import Arrivals
from fsarchive.scan import stages
from tests.support import make

SECRET = Random(1).randbytes(3 << 20)  # more than a pack in a bucket


def interrupt(*_, **__):
    raise KeyboardInterrupt


def scan_cut_short(arc, root, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stages._Run, "_errors", interrupt)
        with pytest.raises(KeyboardInterrupt):
            arc.ingest(make(root, {"d/secret": SECRET}), content="store", **options)


def holders(files):
    """The compartments in whose files the secret's first bytes lie."""
    return {path.split("/data/packs/")[0].rpartition("/")[2] for path, data in files if SECRET[:64] in data}


def in_folder(arc):
    return holders((str(path), path.read_bytes()) for path in arc.path.rglob("*.parquet"))


@pytest.mark.parametrize("is_rescan", [False, True])
@pytest.mark.parametrize("path", ["", "d/secret"])
def test_forget_takes_it_though_no_record_has_the_path(arc, root, path, is_rescan):
    if is_rescan:
        arc.ingest(make(root, {"other": "stays"}), content="store")
    scan_cut_short(arc, root)
    assert in_folder(arc) == {"public"}
    assert "What unfinished runs had stored of:" in repr(arc.forget(root / path, yes=True))
    assert not in_folder(arc) and not arc.check(read_data=True)
    with pytest.raises(errors.NotFoundError):
        arc.forget(root / "d/secret", yes=True)


def test_prune_takes_it_also_after_a_later_scan_has_ended(arc, root):
    scan_cut_short(arc, root)
    (root / "d/secret").unlink()
    arc.ingest(root, content="store")
    assert arc.prune(keep_last=9, yes=True).unfinished == [f"here:{root}"]
    arc.vacuum(grace="0")
    assert not in_folder(arc)
    arc.ingest(make(root, {"new": "1"}))
    assert not arc.prune(keep_last=9).unfinished


@pytest.mark.parametrize("labelled", ["", "d"])
def test_a_label_leaves_none_of_it_open(arc, root, labelled):
    scan_cut_short(arc, root)
    arc.ingest(root / labelled, content="store", vis="hr")
    assert len(found := in_folder(arc)) == 1 and "public" not in found


def test_the_label_of_an_unfinished_first_scan_is_not_lost_in_silence(arc, root):
    scan_cut_short(arc, root / "hr", vis="hr")
    for folder in (root, root / "hr"):
        with pytest.raises(errors.ConfirmationError, match="was labelled 'hr'"):
            arc.ingest(folder)
    assert arc.ingest(root / "hr", content="store", vis="hr").bytes_stored == 0
    arc.ingest(root)
    assert not arc.find("secret")


def test_a_merge_that_brings_a_label_leaves_none_of_it_open(open_bucket, arc, root, monkeypatch):
    s3 = open_bucket("s3")
    arc.ingest(make(root, {"secret": SECRET}), content="store")
    copy = fsarchive.open(s3.url, create=True)
    with monkeypatch.context() as patch:
        patch.setattr(Arrivals, "wait", lambda self, wait=Arrivals.wait: interrupt(wait(self)))
        with pytest.raises(KeyboardInterrupt):
            copy.merge(arc)
    copy.vacuum(grace="0")
    assert holders(s3.objects().items()) == {"public"}
    arc.ingest(root, vis="hr")
    copy.merge(arc)
    assert len(found := holders(s3.objects().items())) == 1 and "public" not in found
    assert not copy.check(read_data=True) and not copy.prune(keep_last=9).unfinished
