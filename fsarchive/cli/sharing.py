"""Commands that exchange records with other archives, and open them to other people."""

from typing import Annotated, Literal

from fsarchive import names
from fsarchive.access.users import User
from fsarchive.cli import app as shared
from fsarchive.cli.app import argument, command, confirmed, open_archive, option, say
from fsarchive.cli.output import show, write
from fsarchive.errors import UsageError
from fsarchive.permissions.reader import Reader

NoContent = Annotated[bool, option("Leave the stored bytes out.", "--no-content")]


@command()
def merge(
    other: Annotated[str, argument("The archive to bring in; it is only read.", "OTHER")],
    host: Annotated[
        list[str] | None, option("Take one of its hosts under another name.", metavar="[OLD=]NEW")
    ] = None,
    no_content: NoContent = False,
    take_labels: Annotated[
        bool, option("Where a source's labels differ, take theirs.", "--take-labels")
    ] = False,
    yes: Annotated[
        bool, option("Accept showing a shared archive's group more than the disks do.", "--yes", "-y")
    ] = False,
    quiet: shared.Quiet = False,
    archive: shared.ArchivePath = None,
) -> None:
    """Bring in another archive's sources, history, run log, configuration and contents.

    \b
    fsarchive merge /mnt/laptop/default.fsa
    """
    theirs = open_archive(other)
    arc = open_archive(archive, create=True, quiet=quiet)
    merged = confirmed(
        lambda yes: arc.merge(
            theirs, host=host, no_content=no_content, take_labels=take_labels, yes=yes, quiet=quiet
        ),
        yes,
    )
    if not quiet:
        print(merged)


@command()
def export(
    target: Annotated[
        str | None, argument("A new folder; or for a listing a file, by default the output.", "[TARGET]")
    ] = None,
    under: Annotated[str | None, option("Only this folder.", metavar="PLACE")] = None,
    columns: Annotated[
        str | None, option("Only these columns, besides paths and kinds.", metavar="A,B")
    ] = None,
    no_content: NoContent = False,
    format: Annotated[
        Literal["archive", "ncdu", "md5sum", "sha256sum"], option("By default an archive.")
    ] = "archive",
    output: shared.Output = None,
    at: shared.At = None,
    auths: shared.Auths = None,
    archive: shared.ArchivePath = None,
) -> None:
    """Write a new archive with only what the auths may see, or a listing for another tool.

    \b
    fsarchive export for-review.fsa --under /data/paper --columns size,mtime,sha256
    fsarchive export --format sha256sum --under /data/paper -o SHA256SUMS
    """
    if target and output:
        raise UsageError("give a target or -o, not both; a folder to export is named with --under")
    arc, target = open_archive(archive, auths), target or output or "-"
    if target == "-" and format == "archive":
        raise UsageError("name the folder for the new archive")
    if target == "-":
        return write(arc.listing(format, under, at=at), None)
    arc.export(target, under=under, columns=columns, no_content=no_content, format=format, at=at)
    kept = "; its labelled sources keep their labels, so it is read with the same --auths" * bool(arc.auths)
    return print(
        names.printable(f"Wrote {target}" + (f", a new archive{kept}" if format == "archive" else ""))
    )


@command()
def share(
    group: Annotated[str | None, option("The Unix group that may read.", metavar="G")] = None,
    private: Annotated[bool, option("Close the archive again.", "--private")] = False,
    yes: Annotated[bool, option("Accept that it shows more than the disks do.", "--yes", "-y")] = False,
    archive: shared.ArchivePath = None,
) -> None:
    """Let a Unix group read the unlabelled sources, now and in future.

    \b
    fsarchive share --group lab
    """
    arc = open_archive(archive)
    confirmed(lambda yes: arc.share(group, private=private, yes=yes), yes)
    who = "only its owner" if private else f"the group {group}, but for labelled sources and secured columns"
    print(names.printable(f"{arc.path} is open to {who}"))


@command()
def columns(
    action: Annotated[Literal["secure", "drop", "list"], argument("What to do.", "secure|drop|list")],
    subject: Annotated[
        str | None, argument("The hint to secure by, or the group to drop.", "[HINT|NAME]")
    ] = None,
    name: Annotated[str | None, option("What to call a new group.", "--name", metavar="NAME")] = None,
    yes: shared.Yes = False,
    format: shared.Format = None,
    output: shared.Output = None,
    archive: shared.ArchivePath = None,
) -> None:
    """Move columns into files with their own Unix group, or delete them for good.

    \b
    fsarchive columns secure "[owner, uid, acl] secure by group:audit perm:640" --name people
    fsarchive columns drop people
    """
    arc = open_archive(archive)
    show(confirmed(lambda yes: arc.columns(action, subject, name=name, yes=yes), yes), format, output)


@command()
def users(
    action: Annotated[Literal["add", "remove", "list"], argument("What to do.", "add|remove|list")],
    name: Annotated[str | None, argument("The user.", "[NAME]")] = None,
    auths: Annotated[str | None, option("The auths with which the user opens labels.", metavar="A,B")] = None,
    as_user: Annotated[
        str | None, option("Give the view of another account than NAME.", "--as", metavar="USER")
    ] = None,
    as_host: Annotated[
        list[str] | None, option("Another host with the same uids; repeat for more.", metavar="NAME")
    ] = None,
    all: Annotated[bool, option("Show all that is unlabelled, whatever its permissions.", "--all")] = False,
    format: shared.Format = None,
    output: shared.Output = None,
    archive: shared.ArchivePath = None,
) -> None:
    """Add, remove or list the users of `fsarchive serve`. Each gets a token to log in with.

    \b
    fsarchive users add alice
    fsarchive users add steward --all --auths hr,finance
    """
    arc = open_archive(archive)
    answer = arc.users(action, name, auths=auths, as_user=as_user, as_hosts=as_host or (), all=all)
    if isinstance(answer, str):
        write([f"{answer}\n".encode()], output)
        for user in (user for user in arc.users() if isinstance(user, dict) and user["name"] == name):
            say(f"{name} has the view of {user['view']}.")
        if account := User([], as_user, as_host or [], all).account(name or ""):
            shared.explain_view(arc._as(Reader(arc.auths, is_guest=True, account=account)))
        say("This token is shown only once. It goes in the page's address, as ?token=...")
    else:
        show(answer, format, output)
