"""Where a passphrase comes from, and where it never goes."""

import json
import os
import pickle
import pty
import subprocess

import pytest
from jupyter_client.manager import run_kernel

import fsarchive
from fsarchive import errors
from tests.encrypted import PASSPHRASE, new_archive
from tests.support import COMMAND, command_process

ACCENTED = "café au lait"


@pytest.fixture
def locked():
    """An encrypted archive, while no passphrase is set."""
    return new_archive(None, encrypted=True)


@pytest.fixture
def passphrase_file(tmp_path, monkeypatch):
    monkeypatch.setenv("FSARCHIVE_PASSPHRASE_FILE", str(tmp_path / "secret-name"))
    return tmp_path / "secret-name"


def test_a_missing_and_a_wrong_one_are_told_apart(locked, cli, monkeypatch):
    assert "its passphrase is missing; set FSARCHIVE_PASSPHRASE" in cli("ls", status=1).err
    monkeypatch.setenv("FSARCHIVE_PASSPHRASE", "hunter2")
    message = cli("ls", status=1).err
    assert "wrong passphrase" in message and "hunter2" not in message
    monkeypatch.setenv("FSARCHIVE_PASSPHRASE", PASSPHRASE)
    cli("ls")
    with pytest.raises(errors.PassphraseError, match="wrong"):
        fsarchive.open(passphrase="hunter2")


@pytest.mark.parametrize(
    "saved",
    [
        ACCENTED,
        f"{ACCENTED}\n",
        f"\ufeff{ACCENTED}\r\n",
        f"other\r\n\r\n {ACCENTED} \r\n",
        "cafe\u0301 au\u00a0lait\n",
    ],
)
def test_a_file_as_editors_save_it(locked, passphrase_file, saved):
    locked.key("add", new_passphrase=ACCENTED)
    passphrase_file.write_bytes(saved.encode())
    assert list(fsarchive.open().key().where("in_use").select("id").rows()) == [(2,)]


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (None, "No such file"),
        (b" \n", "is empty"),
        (ACCENTED.encode("utf-16"), "UTF-8"),
        (ACCENTED.encode("latin-1"), "UTF-8"),
        (b"x" * 100_000, "UTF-8"),
        (b"".join(b"%d\n" % number for number in range(33)), "more than 32"),
    ],
    ids=range(6),
)
def test_a_bad_file_is_named_by_its_variable_alone(locked, passphrase_file, saved, message):
    """Its name may be the passphrase, put in the wrong variable."""
    if saved:
        passphrase_file.write_bytes(saved)
    with pytest.raises(errors.ArchiveError, match=message) as raised:
        fsarchive.open()
    assert passphrase_file.name not in str(raised.value)


def test_a_new_one_is_neither_empty_nor_guessed_from_several(passphrase_file, tmp_path, cli):
    passphrase_file.write_text("one\ntwo\n")
    assert "has 2 passphrases" in cli("key", "create", status=1).err
    with pytest.raises(errors.PassphraseError, match="empty"):
        fsarchive.open(create=True, passphrase=" ")
    assert not list(tmp_path.rglob("manifests/*"))


def test_it_is_in_no_log_output_or_pickle(locked, root, tmp_path, cli, monkeypatch):
    monkeypatch.setenv("FSARCHIVE_PASSPHRASE", PASSPHRASE)
    done = cli("ingest", root, "--log-file", tmp_path / "log")
    arc = fsarchive.open(passphrase=PASSPHRASE)
    shown = [arc, arc.key(), arc._store.keyring.unlocked, arc.browse().get_state(), pickle.dumps(arc._store)]
    assert PASSPHRASE not in repr([done, (tmp_path / "log").read_text(), shown])
    assert "No such option" in cli("ls", "--passphrase", "x", status=2).err


def typing(arguments, *answers):
    """Runs a command on a terminal, and gives its status and all that the terminal showed."""
    master, terminal = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    with subprocess.Popen(["setsid", "--ctty", "--wait", *COMMAND, *arguments], **streams) as process:
        os.close(terminal)
        shown = b""
        for answer in answers:
            shown += os.read(master, 4096)
            while not shown.endswith(b": "):
                shown += os.read(master, 4096)
            os.write(master, answer.encode() + b"\n")
        with pytest.raises(OSError):
            while True:
                shown += os.read(master, 4096)
    os.close(master)
    return process.returncode, shown.decode()


def test_a_terminal_asks_and_shows_nothing_that_is_typed(tmp_path):
    status, shown = typing(["key", "create"], ACCENTED, "a slip")
    assert status == 1 and "differ" in shown and not list(tmp_path.rglob("key-*"))
    assert typing(["key", "create"], ACCENTED, ACCENTED)[0] == 0
    status, shown = typing(["key", "list"], "a slip", ACCENTED)
    assert status == 0 and "Wrong. Passphrase for" in shown and "lait" not in shown and "slip" not in shown
    assert "missing" in command_process("ls", status=1, stdin=subprocess.DEVNULL).err


@pytest.mark.not_quick
def test_a_notebook_asks_once_and_its_outputs_hold_nothing(locked):
    asked, outputs = [], []

    def answer(request):
        asked.append(request["content"]["password"])
        kernel.input(PASSPHRASE)

    with run_kernel() as kernel:
        cell = "import fsarchive; arc = fsarchive.open(); display(arc, arc.ls(), arc.key(), arc.browse())"
        unattended = kernel.execute_interactive(cell, allow_stdin=False, output_hook=outputs.append)
        reply = kernel.execute_interactive(cell, stdin_hook=answer, output_hook=outputs.append)
    assert unattended["content"]["ename"] == "PassphraseError" and reply["content"]["status"] == "ok"
    assert asked == [True] and PASSPHRASE not in json.dumps(outputs, default=repr)
