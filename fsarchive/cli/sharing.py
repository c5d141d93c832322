"""Commands that exchange records with other archives, and open them to other people."""

from typing import Annotated

from fsarchive import names
from fsarchive.access.users import User
from fsarchive.api import Archive, keys
from fsarchive.cli.call import Call, explain_view
from fsarchive.cli.commands import command
from fsarchive.cli.output import (
    Output,
    Printer,
    say,
    write,
)
from fsarchive.errors import UsageError
from fsarchive.options import Help
from fsarchive.permissions.reader import Reader
from fsarchive.repository.store import is_encrypted
from fsarchive.storage.encryption import passphrases
from fsarchive.storage.location import archive_path


@command(opens_with=())
def merge(call: Call) -> None:
    """Bring in another archive's sources, history, run log, configuration and contents.

    \b
    fsarchive merge /mnt/laptop/default.fsa
    """
    # First, so that a mistyped one leaves no new archive behind.
    call.given["other"] = Archive(call.given["other"])
    merged = call.confirmed(call.open(create=True).merge)
    if not call.quiet:
        print(merged)


@command()
def export(
    call: Call,
    target: Annotated[
        str | None, Help("A new folder; or for a listing a file, by default the output.")
    ] = None,
    *,
    output: Output = None,
) -> None:
    """Write a new archive with only what the auths may see, or a listing for another tool.

    \b
    fsarchive export for-review.fsa --under /data/paper --columns size,mtime,sha256
    fsarchive export --format sha256sum --under /data/paper -o SHA256SUMS
    """
    if target and output:
        raise UsageError("give a target or -o, not both; a folder to export is named with --under")
    arc, target, format = call.arc, target or output or "-", call.given.get("format", "archive")
    if target == "-" and format == "archive":
        raise UsageError("name the folder for the new archive")
    if target == "-":
        return write(arc.listing(format, call.given.get("under"), at=call.given.get("at")), None)
    arc.export(target, **call.given)
    done = f"Wrote {target}, a new archive" if format == "archive" else f"Wrote {target}"
    if format == "archive" and is_encrypted(archive_path(target)):
        done = f"Filled the encrypted archive {target}"
    elif arc._store.is_encrypted or passphrases.is_set():
        done += ", which is not encrypted"
    if format == "archive" and arc.auths:
        done += "; its labelled sources keep their labels, so it is read with the same --auths"
    return print(names.printable(done))


@command(opens_with=())
def share(
    call: Call, *, group: Annotated[str | None, Help("The Unix group that may read.", "G")] = None
) -> None:
    """Let a Unix group read the unlabelled sources, now and in future.

    \b
    fsarchive share --group lab
    """
    call.confirmed(call.arc.share, group)
    who = (
        "only its owner"
        if group is None
        else f"the group {group}, but for labelled sources and secured columns"
    )
    print(names.printable(f"{call.arc.path} is open to {who}"))


@command(opens_with=())
def columns(call: Call, *, out: Printer) -> None:
    """Move columns into files with their own Unix group, or delete them for good.

    \b
    fsarchive columns secure "[owner, uid, acl] secure by group:audit perm:640" --name people
    fsarchive columns drop people
    """
    out.show(call.confirmed(call.arc.columns))


@command(opens_with=())
def users(call: Call, *, out: Printer) -> None:
    """Add, remove or list the users of `fsarchive serve`. Each gets a token to log in with.

    \b
    fsarchive users add alice
    fsarchive users add steward --all --auths hr,finance
    """
    arc, given = call.arc, call.given
    answer = arc.users(**given)
    if not isinstance(answer, str):
        return out.show(answer)
    write([f"{answer}\n".encode()], out.output)
    for user in arc.users():
        if isinstance(user, dict) and user["name"] == given["name"]:
            say(f"{given['name']} has the view of {user['view']}.")
    added = User([], given.get("as_user"), given.get("as_hosts", []), "all" in given)
    if account := added.account(given["name"]):
        explain_view(arc._as(Reader(arc.auths, is_guest=True, account=account)))
    return say("This token is shown only once. It goes in the page's address, as ?token=...")


@command(opens_with=())
def key(call: Call, *, out: Printer) -> None:
    """Make an encrypted archive, or add, list or remove its passphrases.

    The passphrase comes from FSARCHIVE_PASSPHRASE, the file that FSARCHIVE_PASSPHRASE_FILE names, or a prompt.
    A new one comes from FSARCHIVE_NEW_PASSPHRASE, FSARCHIVE_NEW_PASSPHRASE_FILE, or a prompt.

    \b
    fsarchive -a s3://backups/lab.fsa key create
    fsarchive key add
    fsarchive key remove 1
    """
    if call.given != {"action": "create"}:
        return out.show(call.confirmed(call.arc.key))
    return print(names.printable(keys.create(call.path)))
