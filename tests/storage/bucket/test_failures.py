"""What each reply of a store becomes, through the real client."""

import pickle
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

import fsarchive
from fsarchive import ColdStorageError, SystemFailure
from fsarchive.storage.bucket import timeouts
from fsarchive.storage.bucket.objects import Objects
from fsarchive.storage.location import BucketUrl
from tests.sources import servers

URL = BucketUrl("s3://backups/my lab.fsa")


class Refuser(BaseHTTPRequestHandler):
    def refuse(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, body = self.server.reply
        self.send_response_only(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    do_GET = do_PUT = refuse


@pytest.fixture
def failure(monkeypatch, no_real_cloud):
    """Gives the error of a request to a store that has only one reply."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Refuser) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "dummy")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy")

        def failure(status, body, request=lambda: Objects(URL).get("a/b")):
            server.reply = status, body
            with pytest.raises(OSError) as raised:
                request()
            return raised.value

        yield failure
        server.shutdown()


def xml(code, more=""):
    return f"<Error>\n<Code>{code}</Code>\n<Message>token hunter2</Message>{more}</Error>"


@pytest.mark.parametrize(
    ("status", "code", "kind"),
    [
        (403, "AccessDenied", PermissionError),
        (403, "InvalidAccessKeyId", PermissionError),
        (403, "SignatureDoesNotMatch", PermissionError),
        (403, "AuthorizationPermissionMismatch", PermissionError),
        (403, "RequestTimeTooSkewed", SystemFailure),
        (403, "QuotaExceeded", SystemFailure),
        (400, "ExpiredToken", SystemFailure),
        (400, "KMS.DisabledException", SystemFailure),
        (404, "NoSuchBucket", SystemFailure),
        (404, "NoSuchKey", FileNotFoundError),
        (409, "BlobImmutableDueToPolicy", SystemFailure),
        (412, "LeaseIdMissing", SystemFailure),
        (409, "BlobAlreadyExists", FileExistsError),
        (412, "PreconditionFailed", FileExistsError),
        (412, "ConditionNotMet", FileExistsError),
        (403, "InvalidObjectState", ColdStorageError),
        (409, "BlobArchived", ColdStorageError),
        (409, "BlobBeingRehydrated", ColdStorageError),
    ],
)
def test_the_code_decides_the_type_and_is_kept(failure, status, code, kind):
    error = failure(status, xml(code))
    assert type(error) is kind
    assert code in str(error) and str(status) in str(error)
    assert "\n" not in str(error) and "hunter2" not in str(error)


def test_a_reason_in_json_is_kept(failure):
    body = '{"error": {"code": 403, "message": "hunter2", "errors": [{"reason": "accountDisabled"}]}}'
    assert str(failure(403, body)).endswith("(403 Forbidden, accountDisabled)")


@pytest.mark.parametrize(("status", "code"), [(400, "RequestTimeout"), (409, "ConditionalRequestConflict")])
def test_some_requests_may_be_tried_again_despite_their_status(failure, status, code):
    assert isinstance(failure(status, xml(code)), ConnectionError)


@pytest.mark.parametrize("status", [409, 412])
def test_a_conflict_without_a_code_means_exists_only_to_a_write(failure, status):
    assert type(failure(status, "")) is SystemFailure
    assert type(failure(status, "", lambda: Objects(URL).put("a", b""))) is FileExistsError


@pytest.mark.parametrize(("status", "code"), [(400, "InvalidRequest"), (409, "OperationAborted")])
def test_a_refused_conditional_write_keeps_its_code(failure, status, code):
    assert code in str(failure(status, xml(code), lambda: Objects(URL).create("a", b"")))


def test_a_cold_object_is_named_with_its_class(failure):
    tiers = "<StorageClass>INTELLIGENT_TIERING</StorageClass><AccessTier>ARCHIVE_ACCESS</AccessTier>"
    [cold] = pickle.loads(pickle.dumps(failure(403, xml("InvalidObjectState", tiers)))).objects
    assert (cold.url, cold.key) == (f"{URL}/a/b", "my lab.fsa/a/b")
    assert cold.storage_class == "INTELLIGENT_TIERING ARCHIVE_ACCESS"


def test_an_object_that_goes_while_its_reply_is_resumed_is_missing(bucket):
    objects = Objects(BucketUrl(bucket.url))
    objects.put("f", bytes(1000))

    def cut(*_):
        bucket.proxy.rule = delete
        return "reply cut"

    def delete(*_):
        bucket.proxy.rule = lambda *_: None
        objects.delete("f")

    bucket.proxy.rule = cut
    with pytest.raises(FileNotFoundError):
        objects.get("f")


def test_a_refused_pack_keeps_the_code(s3, root):
    (root / "f").write_text("1")
    fsarchive.open(s3.url, create=True).ingest(root, content="store")
    s3.proxy.rule = lambda _, path: "forbidden" if "/packs/" in path else None
    with pytest.raises(fsarchive.AccessError, match="403 Forbidden, AccessDenied"):
        fsarchive.open(s3.url).cat(root / "f")


@pytest.mark.parametrize("refused", ["/manifests/", "/catalog/", "/current/", "/locks/", "/leases/"])
def test_commands_keep_the_code_whatever_is_refused(s3, root, tmp_path, monkeypatch, cli, refused):
    fsarchive.open(s3.url, create=True).ingest(root)
    monkeypatch.setenv("FSARCHIVE_CACHE", str(tmp_path / "empty"))
    s3.proxy.rule = lambda _, path: "forbidden" if refused in path else None
    assert "403 Forbidden, AccessDenied" in cli("-a", s3.url, "ingest", root, status=1).err


def test_a_store_that_is_down_is_named_with_the_systems_reason(failure, monkeypatch):
    monkeypatch.setitem(timeouts.RETRIES, "max_retries", 0)
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{servers.free_port()}")
    assert str(failure(200, "")) == f"cannot reach {URL}: Connection refused"
