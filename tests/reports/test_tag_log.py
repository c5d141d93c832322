"""Tags belong to a host's paths, and lie in a log for each label."""

import shutil
import subprocess
import sys

import pandas
import pytest

import fsarchive
from tests import system
from tests.archives import Machine, holds
from tests.support import CHECKOUT, column


def tags(arc):
    return sorted(arc.tag("list").select("path", "key", "value").rows())


def projects(arc):
    return dict(arc.sql("select distinct parent, tag_of(host, path, 'project') from files").rows())


def scan(arc, root, **options):
    (machine := Machine("nas", root)).scan(arc, content="none", **options)
    return machine


def test_a_tag_above_the_sources_outlives_them(arc):
    scan(arc, "/lab/one")
    arc.tag("add", "nas:/lab", project="barley", quota="1T")
    arc.forget("nas:/lab/one", yes=True)
    arc.tag("remove", "nas:/lab", "quota")
    scan(arc, "/lab/two")
    assert projects(arc) == {"/lab/two/a": "barley", "/lab/two/b": "barley"}
    assert tags(arc) == [("/lab", "project", "barley")]
    arc.forget("nas:/lab", yes=True)
    assert not holds(arc.path, "barley")


def test_scans_leave_the_log_alone_and_other_questions_do_not_read_it(arc):
    machine = scan(arc, "/r")
    arc.tag("add", "/r/a", project="barley")
    log = holds(arc.path, "barley")
    machine.scan(arc, [("a/new", b"1")], content="none")
    assert holds(arc.path, "barley") == log
    for file in log:
        file.unlink()
    damaged = fsarchive.open(arc.path)
    assert column(damaged.find("new")) == ["/r/a/new"]
    with pytest.raises(fsarchive.DamagedError):
        list(damaged.find("new", tag="project=barley"))
    damaged.check(repair=True, yes=True)
    assert tags(damaged) == []


def test_tags_go_behind_a_label_and_come_back_with_their_folder(arc):
    machine = scan(arc, "/lab/r")
    for path, value in (("/lab", "above"), ("/lab/r", "outer"), ("/lab/r/b", "SECRET")):
        arc.tag("add", f"nas:{path}", project=value)
    cleared, every = fsarchive.open(arc.path, auths="hr"), tags(arc)
    machine.scan(arc, folder="/b", vis="hr")
    assert tags(cleared) == every and tags(arc) == every[:2] and not holds(arc.path / "public", "SECRET")
    machine.scan(arc, content="none", vis="hr")
    assert tags(cleared) == every and not holds(arc.path / "public", "above")
    machine.scan(arc, content="none", vis="", yes=True)
    assert tags(cleared) == every and tags(arc) == every[:2]
    machine.scan(arc, folder="/b", vis="", yes=True)
    assert tags(arc) == every


def test_a_label_covers_the_tags_of_a_folder_that_no_source_holds(arc):
    scan(arc, "/lab/one")
    arc.tag("add", "nas:/lab", project="SECRET")
    arc.forget("nas:/lab/one", yes=True)
    scan(arc, "/lab", vis="hr")
    assert not holds(arc.path / "public", "SECRET")
    assert set(projects(fsarchive.open(arc.path, auths="hr")).values()) == {"SECRET"}


def test_keys_that_two_archives_spelt_differently_are_one(arc, tmp_path):
    scan(arc, "/r")
    copy = fsarchive.open(arc.export(tmp_path / "copy.fsa"))
    arc.tag("add", ["/r/a", "/r/b"], Project="first")
    copy.tag("add", "/r/b", PROJECT="second")
    wanted = [("/r/a", "Project", "first"), ("/r/b", "Project", "second")]
    assert tags(fsarchive.union([arc, copy])) == wanted
    arc.merge(copy)
    assert tags(arc) == wanted
    assert set(column(arc.report("usage", by="tag:project"), "project")) == {"first", "second", None}


def test_the_tags_of_format_2_survive_its_upgrade_and_a_merge(arc, tmp_path):
    old = fsarchive.open(shutil.copytree(CHECKOUT / "tests/golden/format-2-indexed", tmp_path / "old"))
    query = "select * exclude (host) from tag_history order by all"
    history = list(old.sql(query).rows())
    scan(arc, "/r")
    arc.merge(old, host="other")
    assert list(arc.sql(query).rows()) == history and column(arc.sql("from tags"), "host") == ["other"]
    scan(old, "/elsewhere")
    assert list(old.sql(query).rows()) == history and list(old.path.glob("public/catalog/tags/*"))


def test_memory_stays_small_with_many_tagged_folders(arc):
    system.linux()
    folders = [f"/d/p{number}" for number in range(6000)]
    arc.import_(pandas.DataFrame({"path": [f"{f}/f" for f in folders], "size": 1}), host="nas", root="/d")
    arc.tag("import", pandas.DataFrame({"path": folders, "project": ["x", "y"] * 3000}))
    code = (
        "import sys, fsarchive; print(len(list(fsarchive.open(sys.argv[1]).find('f', tag='project=x'))));"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    hits, peak_kib = map(int, subprocess.check_output([sys.executable, "-c", code, arc.path]).split())
    assert hits == 3000 and peak_kib < 350_000
