"""What a store's refusals mean. They become OSErrors, whose text has the store's code and no credential."""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

from obstore import exceptions

from fsarchive.errors import ColdObject, ColdStorageError, SystemFailure
from fsarchive.storage.bucket.timeouts import RETRIES
from fsarchive.storage.location import BucketUrl

_SECRET = re.compile(r"(AWS|AZURE|GOOGLE)_\w*(KEY|SECRET|TOKEN|PASSWORD|CONNECTION)\w*")
# The client gives a reply only as text, and picks the error's type by the status alone.
_STATUS = re.compile(r"status code: (\d+)([A-Za-z ]*)")
_CODE = re.compile(r'(?:<Code>|"(?:reason|code|error)":\s*")([\w.-]+)[<"]')
_CLASS = re.compile(r"<(?:StorageClass|AccessTier)>(\w+)<")
_KEY = re.compile(r"(?:for path|at location) (.+?)(?: already exists)?: ")

# Each code of cold storage, with the class to name if the reply has none.
_COLD = {
    "InvalidObjectState": "unknown",
    "ObjectNotInActiveTierError": "unknown",
    "BlobArchived": "Archive",
    "BlobBeingRehydrated": "Archive",
}
_EXISTS = re.compile("AlreadyExists|PreconditionFailed|ConditionNotMet", re.IGNORECASE)
# Asking again may help, despite their status.
_PASSING = ("RequestTimeout", "IncompleteBody", "BadDigest", "OperationAborted", "ConditionalRequestConflict")
# Stores give these as 400 or 403, but other credentials or rights would not help.
_CAUSES = {
    "RequestTimeTooSkewed": "this machine's clock is wrong",
    "ExpiredToken": "the credentials have expired",
    "QuotaExceeded": "its quota is used up",
}


class Unreachable(SystemFailure, ConnectionError):
    """A request failed, and may or may not have had its effect."""

    was_retried = False  # as often as it may be


@contextmanager
def translated(url: BucketUrl) -> Iterator[None]:
    try:
        yield
    except (exceptions.BaseError, OSError, ValueError) as error:
        raise _meaning(url, error) from None


def explained(error: Exception) -> str:
    """The server's status and code, or else the client's first line."""
    text = _text(error)
    status = _STATUS.search(text)
    if reply := ", ".join(filter(None, [status and "".join(status.groups()).strip(), _code(text)])):
        return reply
    text = re.sub(r"(?<=://)[^/\s]*@|\?\S*", "", text.strip().partition("\n")[0])
    if fault := re.search(r"InvalidCertificate\((?:\s*Other\w*\()*\s*(\w+)", str(error)):
        return f"its certificate is not trusted ({fault[1]}); see docs/credentials.md#certificates"
    if cause := re.search(r'ConnectError\(.*?(?:message|error): "([^"]+)"', str(error), re.DOTALL):
        return cause[1]
    values = (value for name, value in os.environ.items() if _SECRET.fullmatch(name))
    for secret in (part for value in values for part in re.findall(r"(?:^|Key=|sig=)([^;&]{4,})", value)):
        text = text.replace(secret, "***")
    return text or type(error).__name__


def _meaning(url: BucketUrl, error: Exception) -> OSError:
    text, reply = _text(error), explained(error)
    code, status = _code(text), int(found[1]) if (found := _STATUS.search(text)) else 0
    if code in _COLD:
        key = _KEY.search(text)
        name = f"{url.scheme}://{url.authority}/{key[1] if key else url.prefix}"
        return ColdStorageError([ColdObject(name, " ".join(_CLASS.findall(text)) or _COLD[code], reply)])
    if code in _CAUSES:
        return SystemFailure(f"the store of {url} refused a request: {_CAUSES[code]} ({reply})")
    if code in ("NoSuchBucket", "ContainerNotFound") or "specified bucket does not exist" in text:
        return SystemFailure(f"the bucket of {url} does not exist; make it first ({reply})")
    # If the object goes while the client resumes a broken reply, only the code says so.
    if isinstance(error, FileNotFoundError) or code in ("NoSuchKey", "BlobNotFound"):
        return FileNotFoundError(errno.ENOENT, f"No such object ({reply})")
    is_conflict = isinstance(error, exceptions.AlreadyExistsError | exceptions.PreconditionError)
    if is_conflict and (_EXISTS.search(code) if code else "performing PUT" in text):
        return FileExistsError(errno.EEXIST, f"The object exists ({reply})")
    is_denied = isinstance(error, exceptions.PermissionDeniedError | exceptions.UnauthenticatedError)
    if is_denied or status in (401, 403):
        return PermissionError(errno.EACCES, f"the credentials are wrong, or lack the right ({reply})")
    if _is_final(status) and code not in _PASSING:
        return SystemFailure(f"the store of {url} refused a request ({reply})")
    failure = Unreachable(f"cannot reach {url}: {reply}")
    failure.was_retried = f"after {RETRIES['max_retries']} retries" in text
    return failure


def _is_final(status: int) -> bool:
    """Whether asking again is of no use. A range that lies beyond the end (416) is for the caller to judge."""
    return status == 501 or (400 <= status < 500 and status not in (408, 416, 429))


def _text(error: Exception) -> str:
    return str(error).partition("Debug source")[0]


def _code(text: str) -> str:
    found = _CODE.search(text)
    return found[1] if found else ""
