import shutil
from unittest import mock

import pandas
import pytest

import fsarchive
from fsarchive import names, times
from fsarchive.maintenance import prune
from fsarchive.units import format_size
from tests.archives import Machine, holds
from tests.support import column, make, only


def tags(arc, **options):
    return sorted(arc.tag("list", **options).select("path", "key", "value").rows())


def projects(arc, report="usage", **options):
    return {row["project"] for row in arc.report(report, by="tag:project", **options)}


@pytest.fixture
def nas(arc):
    (machine := Machine("nas")).scan(arc, [("a/deep/z", b"z")], content="none")
    return machine


def test_a_table_as_people_save_it(arc, root, tmp_path, cli):
    arc.ingest(make(root, {"météo/f": "1", "b/f": "2"}))
    text = f"Projects 2026\r\n\r\n Path ;Project;Cost centre\r\n{root}/météo/;007;\r\n{root}/b;=x;K 1\r\n{root}/gone;y;\r\n"
    (tmp_path / "map.csv").write_bytes(text.encode("utf-8-sig"))
    assert f"{root}/gone" in cli("tag", "import", tmp_path / "map.csv").out
    assert tags(arc) == [
        (f"{root}/b", "Cost centre", "K 1"),
        (f"{root}/b", "Project", "=x"),
        (f"{root}/météo", "Project", "007"),
    ]
    assert projects(arc) == {"007", "=x", None}
    assert arc.tag("import", tmp_path / "map.csv").changed == 0
    with pytest.raises(fsarchive.UsageError, match="two values"):
        arc.tag("import", pandas.DataFrame({"path": [f"{root}/b", f"{root}/b/"], "project": ["1", "2"]}))


def test_only_a_paths_own_tag_can_be_removed(arc, nas):
    arc.tag("add", "/r/a", "project=A")
    with pytest.raises(fsarchive.NotFoundError, match="from /r/a"):
        arc.tag("remove", "/r/a/deep", "project")
    arc.tag("remove", "/r/a", "PROJECT")
    assert tags(arc) == []


def test_a_folder_carved_out_later_leaves_old_bills_alone(arc, root):
    arc.ingest(make(root, {"a/f": "1", "a/sub/f": "2"}))
    arc.tag("add", root, project="A")
    scan = arc.ingest(root)
    arc.tag("add", root / "a/sub", project="B")
    assert (projects(arc, "bill", to=scan), projects(arc, at=scan), projects(arc)) == (
        {"A"},
        {"A"},
        {"A", "B"},
    )


def test_a_tag_above_the_roots_holds_for_them_all(arc, root):
    arc.ingest([make(root, {"a/f": "1", "b/f": "2"}) / name for name in "ab"])
    arc.tag("add", root, project="all")
    assert projects(arc) == {"all"} and tags(arc) == [(str(root), "project", "all")]


def test_tags_go_through_merge_union_and_export(arc, nas, tmp_path):
    arc.tag("add", "/r", project="outer")
    copy = fsarchive.open(arc.export(tmp_path / "copy.fsa"))
    arc.tag("add", "/r/b", project="SECRET")
    copy.tag("add", "/r/a/deep", project="inner")
    both = [("/r", "project", "outer"), ("/r/a/deep", "project", "inner"), ("/r/b", "project", "SECRET")]
    assert tags(fsarchive.union([arc, copy])) == both
    arc.merge(copy)
    assert tags(arc) == both
    part = fsarchive.open(arc.export(tmp_path / "part.fsa", under="/r/a"))
    assert projects(part) == {"outer", "inner"} and not holds(part.path, "SECRET")
    copy.merge(arc)
    arc.forget("/r/b", yes=True)
    arc.merge(copy)
    assert not holds(arc.path, "SECRET")


def test_tags_are_as_hidden_as_their_paths(arc, nas):
    arc.tag("add", "/r/b", project="SECRET")
    arc.tag("add", "/r/a/deep", project="closed")
    nas.tree._nodes["/r/a"].mode = 0o700
    nas.scan(arc, content="none")
    nas.scan(arc, folder="/b", vis="hr")
    assert not holds(arc.path / "public", "SECRET") and projects(arc) == {None, "closed"}
    assert "SECRET" in projects(fsarchive.open(arc.path, auths="hr"))
    user = fsarchive.open(arc.path, as_user="1002:100", as_hosts="nas")
    assert tags(user) == column(user.sql("from tag_history")) == []
    with pytest.raises(fsarchive.UsageError):
        user.tag("add", "nas:/r", project="mine")


def test_a_tag_added_during_a_scan_stays(arc, nas, monkeypatch):
    listed = nas.tree.list
    monkeypatch.setattr(
        nas.tree, "list", lambda tasks: (arc.tag("add", "/r/a", project="A"), listed(tasks))[1]
    )
    nas.tree.move("/r/a", "/r/new")
    nas.scan(arc, content="none")
    assert tags(arc) == [("/r/new", "project", "A")]


def test_a_summed_diff_takes_the_same_keys(arc, nas):
    arc.tag("add", "/r/a", project="A")
    nas.tree.move("/r/a", "/r/new")
    nas.scan(arc, [("new/more.bam", b"12345"), ("b/keep", None)], content="none")
    summary = arc.diff(by="tag:project,ext").select("project", "ext", "moved", "files_moved", "size_delta")
    assert list(summary.rows()) == [("A", "bam", 0, 0, 5), ("A", None, 0, 2, 0), (None, None, 0, 0, -4)]
    assert sum(column(arc.diff(by="age,storage_class,host,group"), "size_delta")) == 1


def test_a_move_that_a_pruned_scan_found_leaves_no_gap_in_a_bill(arc, nas):
    arc.tag("add", "/r/a", project="A")
    period = {"from_": times.to_datetime(nas.now), "to": times.to_datetime(nas.now + 5 * times.DAY)}
    nas.tree.move("/r/a", "/r/new")
    nas.scan(arc, content="none")
    nas.scan(arc, content="none")
    before = list(arc.report("bill", by="tag:project", **period))
    with mock.patch.object(prune.Rules, "kept", lambda _, scans, *others: {scans[0], scans[2]}):
        arc.prune(keep_last=1, yes=True)
    assert list(arc.report("bill", by="tag:project", yes=True, **period)) == before


@pytest.mark.parametrize("scans", [["b", ""], ["a", "b"], ["one", "two"]])
def test_tags_follow_a_move_that_two_scans_see_half_of(arc, root, scans):
    old, new = ("one", "two") if "one" in scans else ("a", "b")
    make(root, {f"{old}/p/f": "1", f"{old}/keep": "", f"{new}/keep": ""})
    arc.ingest([root / old, root / new] if "one" in scans else root)
    arc.tag("add", root / old / "p", project="SECRET")
    (root / old / "p").rename(root / new / "p")
    for folder in scans:
        arc.ingest(root / folder)
    assert tags(arc) == [(f"{root}/{new}/p", "project", "SECRET")]
    arc.forget(root / new / "p", yes=True)
    assert not holds(arc.path, "SECRET")


def test_a_mistake_can_be_corrected_in_the_past_and_is_no_growth(arc, nas, tmp_path, cli):
    nas.scan(arc, content="none")
    arc.tag("add", "/r/a", project="barly")
    assert "since='always'" in repr(arc.tag("add", "/r/a", project="barley"))
    assert projects(arc, "bill", to="2024-01-01") == {"barly", None}
    assert column(arc.report("growth", tag="project=barley"), "total_size") == [4, 4]
    arc.tag("add", "/r/a", project="barley", since="always")
    assert projects(arc, "bill", to="2024-01-01") == {"barley", None}
    cli("tag", "list", "-o", tmp_path / "tags.csv")
    arc.tag("add", "/r/b", project="wheat")
    arc.tag("add", "/r/b", project="oats")
    assert arc.tag("import", tmp_path / "tags.csv").changed == 0
    arc.tag(
        "import", pandas.DataFrame({"path": ["/r/a", "/r/b"], "project": ["rye", "oats"]}), since="always"
    )
    assert projects(arc, "bill", to="2024-01-01") == {"rye", "wheat", None}


def test_what_tag_list_writes_imports_unchanged(arc, nas, tmp_path, cli):
    arc.tag("add", "/r/a", {"contact": "@alice", "phone": "+44 123", "-x": "'quoted"})
    cli("tag", "list", "-o", tmp_path / "tags.csv")
    assert arc.tag("import", tmp_path / "tags.csv").changed == 0


def test_a_tag_comes_off_those_of_several_paths_that_have_it(arc, root):
    arc.ingest(make(root, {"a/in": "1", "b/in": "1", "c": "1"}))
    arc.tag("add", [root / "a", root / "b"], action="archive")
    done = arc.tag("remove", [root / name for name in ("a", "a/in", "b/in", "c")], "action")
    assert [row["path"] for row in arc.tag("list")] == [f"{root}/b"]
    assert repr(done).endswith(
        f"above: 1 path\n  {arc.tag('list').df().host[0]}:{root}/b/in has action from {root}/b"
    )
    with pytest.raises(fsarchive.NotFoundError, match="none of the 2 paths"):
        arc.tag("remove", [root / "a", root / "c"], "action")


def test_a_renamed_project_is_told_of_and_is_no_growth(arc, root):
    arc.ingest(make(root, {"barley/x": "x" * 2048, "oat/y": "y"}))
    assert not arc.tag("add", root / "barley", project="barley").gone
    (root / "barley").rename(root / "barley-2026")
    arc.ingest(root)
    done = arc.tag("import", pandas.DataFrame({"path": [f"{root}/barley"], "quota": ["1T"]}))
    assert f"{root}/barley" in repr(done)
    page = arc.report("summary", root, tag="project=barley")._repr_html_()
    moved = format_size(only(arc.du(root / "barley-2026", depth=0))["total_allocated"])
    assert page.count(moved, page.index("What grew"), page.index("Largest files")) == 2


def test_tags_follow_a_folder_whose_own_entries_all_changed(arc, root):
    arc.ingest(make(root, {"p/data/old": "1"}))
    arc.tag("add", root / "p", project="P")
    (root / "p").rename(root / "q")
    arc.ingest(make(root, {"q/README": "2", "q/data/new": "3"}))
    assert tags(arc) == [(f"{root}/q", "project", "P")]


@pytest.mark.parametrize("hidden_by", ["forget", "label"])
def test_a_merge_brings_back_no_tag_of_a_hidden_folders_earlier_name(arc, root, tmp_path, hidden_by):
    arc.ingest(make(root, {"old/f": "1", "other": "2"}))
    arc.tag("add", root / "old", client="SECRET")
    copy = arc.export(tmp_path / "copy.fsa")
    (root / "old").rename(root / "private")
    arc.ingest(root)
    if hidden_by == "forget":
        arc.forget(root / "private", yes=True)
    else:
        arc.ingest(root / "private", vis="hr")
    arc.merge(copy)
    assert tags(arc) == [] and not holds(arc.path / "public", "SECRET")


def test_the_nearest_tag_is_found_among_names_that_sort_between_a_folder_and_its_children(arc, root):
    folders = ["a", "a/b", "a/b/c", "a-b", "a0", "a b", "a/b0", "a/b.d", "z"]
    arc.ingest(make(root, {f"{folder}/f": "1" for folder in folders}))
    tagged = {
        f"{root}/{path}": value for path, value in [("a", "1"), ("a/b", "2"), ("a0", "1"), ("a b/f", "2")]
    }
    arc.tag("import", pandas.DataFrame({"path": list(tagged), "Project": list(tagged.values())}))
    state = arc._state()
    entries = state.entries()
    wanted = {
        path: tagged.get(names.nearest(path, tagged))
        for (path,) in state.fetch(f"select path from {entries}")
    }
    for rows in (
        state.tags.joined(entries, ["project"], None),
        state.tags.joined_over_time(entries, ["project"]),
    ):
        assert dict(state.fetch(f"select path, tag0 from {rows}")) == wanted
    for values in ({"1"}, {"2", None}, {None}, {"3"}):
        kept = state.fetch(f"select path from {state.tags.kept(entries, {'project': values}, None)}")
        assert sorted(path for (path,) in kept) == sorted(path for path in wanted if wanted[path] in values)


def test_a_tag_set_after_a_move_stays_on_the_new_folder(arc, root):
    arc.ingest(make(root, {"now/old": "1"}))
    arc.tag("add", root / "now", project="SECRET", quota="1T")
    (root / "now").rename(root / "then")
    make(root, {"now/new": "2"})
    arc.tag("add", root / "now", project="next", pi="ann")
    arc.ingest(make(root, {"then/written later": "3", "now/too": "4"}))
    new = [(f"{root}/now", "pi", "ann"), (f"{root}/now", "project", "next")]
    assert tags(arc) == [*new, (f"{root}/then", "project", "SECRET"), (f"{root}/then", "quota", "1T")]
    arc.forget(root / "then", yes=True)
    assert tags(arc) == new and not holds(arc.path, "SECRET")


def test_a_tag_never_lands_on_a_folder_that_was_tagged_after_its_move(arc, root):
    arc.ingest(make(root, {"a/p/f": "1", "b/keep": ""}))
    arc.tag("add", root / "a/p", project="first", pi="ann")
    (root / "a/p").rename(root / "b/p")
    arc.ingest(root / "b")
    arc.tag("add", root / "b/p", project="second")
    arc.ingest(root / "a")
    assert tags(arc) == [(f"{root}/b/p", "pi", "ann"), (f"{root}/b/p", "project", "second")]


def test_a_certain_move_takes_the_tag_back_from_a_copy(arc, root):
    sources = [make(root / name, {"keep": name}) for name in "def"]
    make(root, {"d/a/x": "1"})
    arc.ingest(sources)
    arc.tag("add", root / "d/a", project="P")
    shutil.copytree(root / "d/a", root / "e/backup")
    (root / "d/a").rename(root / "f/real")
    arc.ingest(sources)
    assert tags(arc) == [(f"{root}/f/real", "project", "P")]


@pytest.mark.parametrize(("first", "since"), [("wrong", "always"), (None, None)])
def test_a_value_for_the_past_reaches_earlier_names_while_the_folder_had_them(arc, root, first, since):
    def rename(old, new):
        (root / old).rename(root / new)
        arc.ingest(root)

    def billed(scan):
        return dict(arc.report("usage", by="tag:project", at=scan.id).select("project", "size").rows())

    before = arc.ingest(make(root, {"a/f": "1"}))
    arc.tag("add", root / "a", project="before")
    rename("a", "x")
    during = arc.ingest(make(root, {"a/g": "22"}))
    if first:
        arc.tag("add", root / "a", project=first)
    rename("a", "b")
    rename("b", "c")
    arc.ingest(make(root, {"a/h": "4444"}))
    arc.tag("add", root / "a", project="after")
    after = arc.ingest(root)
    assert arc.tag("add", root / "c", project="SECRET", since=since).changed == 1
    assert billed(before).get("before") == 1
    assert [billed(during).get(value) for value in ("before", "SECRET")] == [1, 2]
    assert [billed(after).get(value) for value in ("before", "SECRET", "after")] == [1, 2, 4]
    arc.forget(root / "c", yes=True)
    assert billed(after).get("after") == 4 and not holds(arc.path, "SECRET")


def test_tags_follow_swaps_copies_and_files(arc, root):
    arc.ingest(make(root, {"a/in/f": "1", "b/g": "22", "c/h": "333", "file": "4444"}))
    for path in ("a", "a/in", "b", "c", "file"):
        arc.tag("add", root / path, was=path)
    for old, new in (("a", "x"), ("b", "a"), ("x", "b"), ("file", "renamed")):
        (root / old).rename(root / new)
    shutil.copytree(root / "c", root / "copy")
    shutil.rmtree(root / "c")
    arc.ingest(root)
    wanted = {"a": "b", "b": "a", "b/in": "a/in", "copy": "c", "renamed": "file"}
    assert tags(arc) == [(f"{root}/{path}", "was", was) for path, was in wanted.items()]


def test_tags_follow_a_sources_root_and_go_behind_a_label(arc, root):
    arc.ingest(make(root, {"one/p/f": "1", "one/keep": "", "closed/keep": ""}) / "one")
    arc.ingest(root / "closed", vis="hr")
    arc.tag("add", root / "one", site="north")
    arc.tag("add", root / "one/p", project="P")
    (root / "one").rename(root / "two")
    arc.ingest(root / "two")
    assert tags(arc) == [(f"{root}/two", "site", "north"), (f"{root}/two/p", "project", "P")]
    (root / "two/p").rename(root / "closed/SECRET")
    arc.ingest([root / "two", root / "closed"])
    assert (f"{root}/closed/SECRET", "project", "P") in tags(fsarchive.open(arc.path, auths="hr"))
    assert not holds(arc.path / "public", "SECRET")
