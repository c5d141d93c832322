"""What a store's refusals mean. They become OSErrors, whose text has no credential in it."""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

from obstore import exceptions

from fsarchive.errors import SystemFailure
from fsarchive.storage.bucket.timeouts import RETRIES
from fsarchive.storage.location import BucketUrl

_SECRET = re.compile(r"(AWS|AZURE|GOOGLE)_\w*(KEY|SECRET|TOKEN|PASSWORD|CONNECTION)\w*")


@contextmanager
def translated(url: BucketUrl) -> Iterator[None]:
    try:
        yield
    except (exceptions.BaseError, OSError, ValueError) as error:
        text = str(error)
        if re.search("NoSuchBucket|ContainerNotFound|specified bucket does not exist", text):
            raise SystemFailure(f"the bucket of {url} does not exist; make it first") from None
        if isinstance(error, FileNotFoundError):
            raise FileNotFoundError(errno.ENOENT, "No such object") from None
        if isinstance(error, exceptions.AlreadyExistsError | exceptions.PreconditionError):
            raise FileExistsError(errno.EEXIST, "The object exists") from None
        if isinstance(error, exceptions.PermissionDeniedError | exceptions.UnauthenticatedError) or re.search(
            r"status code: 40[13]", text
        ):
            raise PermissionError(
                errno.EACCES, f"the credentials are wrong, or lack the right ({explained(error)})"
            ) from None
        failure = Unreachable(f"cannot reach {url}: {explained(error)}")
        failure.was_retried = f"after {RETRIES['max_retries']} retries" in text
        raise failure from None


class Unreachable(SystemFailure, ConnectionError):
    """A request failed, and may or may not have had its effect."""

    was_retried = False  # as often as it may be


def explained(error: Exception) -> str:
    """The server's code for it, or else the client's first line."""
    text = str(error).partition("Debug source")[0]
    status, code = re.search(r"status code: (\d+ [A-Za-z ]+)", text), re.search(r"<Code>(\w+)</Code>", text)
    if status:
        return status[1].strip() + (f", {code[1]}" if code else "")
    text = re.sub(r"(?<=://)[^/\s]*@|\?\S*", "", text.strip().partition("\n")[0])
    if fault := re.search(r"InvalidCertificate\((?:\s*Other\w*\()*\s*(\w+)", str(error)):
        return f"its certificate is not trusted ({fault[1]}); see docs/credentials.md#certificates"
    values = (value for name, value in os.environ.items() if _SECRET.fullmatch(name))
    for secret in (part for value in values for part in re.findall(r"(?:^|Key=|sig=)([^;&]{4,})", value)):
        text = text.replace(secret, "***")
    return text or type(error).__name__
