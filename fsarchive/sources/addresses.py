"""URLs as a host and a stored path, and the names that a bucket's odd keys get. No client is loaded here."""

import os
import posixpath
import re
from dataclasses import dataclass, field
from urllib.parse import unquote

from fsarchive import names
from fsarchive.errors import UsageError, option
from fsarchive.posix.spelling import true_path

_URL = re.compile(r"(?P<scheme>[a-zA-Z][\w+.-]*)://(?P<authority>[^/]*)(?P<path>.*)", re.DOTALL)
_ZIP_URL = re.compile(r"zip://(?P<path>.*?)::(?P<holder>.+)", re.DOTALL)
_ZIP_PLACE = re.compile(r"zip::(?P<holder>.+?)(?::(?P<path>/(?!/).*))?", re.DOTALL)
_SERVER = re.compile(r"(?:[\w.$~-]*|\[[\w:.%]+\])(?::\d{1,5})?")
_SIGNED = re.compile(r"[?&](?:sig|signature|x-amz-\w+|x-goog-\w+|\w*token|\w*key|password)=", re.IGNORECASE)
_ALIASES = {"s3a": "s3", "ssh": "sftp", "gcs": "gs"} | dict.fromkeys(("abfs", "abfss", "wasb", "wasbs"), "az")
_KEYED = ("s3", "gs", "az", "abfss", "zip")
_HADOOP = ("hdfs", "arrow_hdfs", "webhdfs")

# Keys are valid UTF-8 and these bytes are not, so a marked name is never another key's.
_MARK, _NUL = b"\xff", b"\xc0\x80"
_ODD = (b"", b".", b"..")


@dataclass(frozen=True)
class Address:
    scheme: str
    authority: str  # a bucket or a server; for a zip file, its own path or URL
    path: str
    login: dict[str, str] = field(default_factory=dict, repr=False)
    holder: "Address | None" = None  # where a remote zip file lies

    @property
    def host(self) -> str:
        return f"zip::{self.authority}" if self.scheme == "zip" else f"{self.scheme}://{self.authority}"

    @property
    def has_keys(self) -> bool:
        return self.scheme in _KEYED

    @property
    def url(self) -> str:
        return f"{self.host}:{self.path}" if self.scheme == "zip" else self.host + self.path


def parse(text: str) -> Address | None:
    """None for what is no URL. `URL:/PATH`, as results print a place, is read too. No error repeats the text."""
    if match := _ZIP_URL.fullmatch(text):
        return _zip(match["holder"], "/" if match["path"] == "/" else _keyed_path("/" + match["path"]))
    if match := _ZIP_PLACE.fullmatch(text):
        return _zip(match["holder"], _keyed_path(match["path"] or "/"))
    if not (match := _URL.fullmatch(text)):
        return None
    scheme, path = match["scheme"].lower(), match["path"]
    scheme = _ALIASES.get(scheme, scheme)
    user, _, server = match["authority"].removesuffix(":").rpartition("@")
    _refuse_unusable(scheme, user, server, text)
    if scheme == "az":
        scheme = "abfss" if ".dfs." in server.lower() else "az"
        return Address(scheme, f"{user}@{server}".removeprefix("@").lower(), _keyed_path(path))
    if scheme == "sftp":
        server = server.lower().removesuffix(":22")
    fields = ("user" if scheme in _HADOOP else "username", "password")
    login = dict(zip(fields, map(unquote, user.split(":", 1)), strict=False)) if user else {}
    return Address(scheme, server, _keyed_path(path) if scheme in _KEYED else normal(path), login)


def split_place(text: str) -> tuple[str | None, str]:
    """As `names.split_place`, for URLs too."""
    address = parse(text)
    if not address:
        return names.split_place(text)
    return (None if address.scheme == "file" else address.host), address.path


def public(text: str) -> str:
    """A place as it may be shown or logged."""
    try:
        address = parse(text)
    except UsageError:
        return text.partition(":")[0] + "://..."
    return address.url if address else text


def normal(path: str) -> str:
    return posixpath.normpath("/" + path.lstrip("/"))


def name_of(segment: str) -> str:
    """The stored name for what lies between two slashes of a key."""
    raw = segment.encode().replace(b"\0", _NUL)
    return names.encode(_MARK + raw if raw in _ODD else raw)


def key_of(path: str) -> str:
    return names.decode(path[1:]).replace(_MARK, b"").replace(_NUL, b"\0").decode()


def prefix_of(folder: str) -> str:
    """What the keys in a folder start with."""
    return "" if folder == "/" else key_of(folder) + "/"


def _keyed_path(path: str) -> str:
    segments = path.removesuffix("/").split("/")[1:]
    return "/" + "/".join(name_of(part) if part in ("", ".", "..") else part for part in segments)


def _zip(place: str, path: str) -> Address:
    holder = parse(place)
    if holder and holder.scheme != "file":
        return Address("zip", holder.url, path, holder=holder)
    local = os.path.expanduser(names.decode(holder.path if holder else place))
    return Address("zip", names.encode(true_path(local)), path)


def _refuse_unusable(scheme: str, user: str, server: str, text: str) -> None:
    if scheme == "adl":
        raise UsageError(
            "adl:// is Azure Data Lake Gen1, which is retired; "
            "for Gen2, write abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/PATH"
        )
    if scheme == "zip":
        raise UsageError("a zip file is written zip::FILE, and a folder in it zip://FOLDER::FILE")
    if _SIGNED.search(text) or (scheme == "s3" and user) or (scheme == "az" and ":" in user):
        raise UsageError(
            f"the {scheme} URL holds a credential; give that with {option('storage_options')} instead"
        )
    if not _SERVER.fullmatch(server) or (not server and scheme in (*_KEYED, "sftp")):
        raise UsageError(f"the {scheme} URL names no valid bucket or server; in a password, write / as %2F")
    if scheme == "az" and "." in server and not user:
        raise UsageError("name the container too, as in abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/PATH")
    if scheme == "file" and server not in ("", "localhost"):
        raise UsageError("a file URL has three slashes, as in file:///data")
