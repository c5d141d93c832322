import json

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from werkzeug import Response

from fsarchive import errors
from fsarchive.sources import addresses, remote
from fsarchive.storage.bucket.connection import connect
from fsarchive.storage.bucket.objects import Objects
from fsarchive.storage.location import BucketUrl

URL = BucketUrl("gs://box/a")


def test_an_emulators_host_needs_no_scheme(setenv):
    setenv(STORAGE_EMULATOR_HOST="127.0.0.1:4443")
    assert connect(URL).client.config["base_url"] == "http://127.0.0.1:4443"


def as_json(**fields):
    return Response(json.dumps(fields), content_type="application/json")


def empty_bucket(request):
    if request.method == "PUT":
        return Response(headers={"ETag": '"1"'})
    return Response(status=404) if request.method == "HEAD" else as_json()


def scan(**options):
    return remote.open_tree(addresses.parse("gs://box"), options).page("/", "")


@pytest.fixture
def credentials(serve, setenv, monkeypatch, tmp_path, tls):
    """Writes a file of a kind, whose tokens come from a server here. Gives that server's requests."""

    def credentials(kind, seconds=3600):
        token = {"access_token": "issued", "expires_in": seconds}
        impersonated = {"accessToken": "issued", "expireTime": "2999-01-01T00:00:00Z"}
        issuer, requests = serve(lambda _: as_json(**token, **impersonated), tls)
        # A user's file cannot name the issuer.
        monkeypatch.setattr("google.oauth2.credentials._GOOGLE_OAUTH2_TOKEN_ENDPOINT", issuer)
        user = {"refresh_token": "r", "client_id": "c", "client_secret": "s"}
        (tmp_path / "subject").write_text("subject")
        key = rsa.generate_private_key(65537, 2048).private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        fields = {
            "external_account": {
                "audience": "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/p/providers/q",
                "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
                "credential_source": {"file": str(tmp_path / "subject")},
            },
            "external_account_authorized_user": user,
            "authorized_user": user,
            "impersonated_service_account": {
                "source_credentials": {"type": "authorized_user", **user},
                "service_account_impersonation_url": f"{issuer}/a@lab.example:generateAccessToken",
            },
            "service_account": {"client_email": "a@lab.example", "private_key": key.decode()},
        }[kind]
        file = tmp_path / "credentials.json"
        file.write_text(json.dumps({"type": kind, "token_url": issuer, "token_uri": issuer, **fields}))
        setenv(GOOGLE_APPLICATION_CREDENTIALS=file, REQUESTS_CA_BUNDLE=tmp_path / "ca.pem")
        return requests

    return credentials


@pytest.mark.parametrize(
    "kind",
    [
        "external_account",
        "external_account_authorized_user",
        "service_account",
        "authorized_user",
        "impersonated_service_account",
    ],
)
def test_scans_and_archives_send_the_token(serve, credentials, monkeypatch, kind):
    endpoint, requests = serve(empty_bucket)
    monkeypatch.setattr("fsarchive.storage.clouds.google.endpoint", lambda: endpoint)
    issued = credentials(kind)
    objects = Objects(URL)
    objects.put("g", bytes(1 << 20))
    assert (objects.head("f"), scan().rows) == (None, [])
    assert [request.headers["Authorization"] for request in requests] == ["Bearer issued"] * 3
    assert len(issued) == (4 if "impersonated" in kind else 2)


def test_a_token_is_renewed_and_a_failure_to_do_so_is_no_lost_object(
    serve, credentials, monkeypatch, tmp_path
):
    endpoint, _ = serve(empty_bucket)
    monkeypatch.setattr("fsarchive.storage.clouds.google.endpoint", lambda: endpoint)
    issued = credentials("external_account", seconds=0)
    objects = Objects(URL)
    issued.clear()
    assert objects.head("f") is None and issued
    (tmp_path / "subject").unlink()
    with pytest.raises(PermissionError, match="subject"):
        objects.head("f")


def test_an_emulator_is_sent_no_credentials(serve, credentials, setenv):
    endpoint, requests = serve(empty_bucket)
    setenv(STORAGE_EMULATOR_HOST=endpoint)
    issued = credentials("external_account")
    assert (Objects(URL).head("f"), scan().rows) == (None, [])
    assert [request.headers.get("Authorization") for request in requests] == [None, None]
    assert not issued


def test_missing_credentials_are_named(serve, setenv):
    endpoint, _ = serve(empty_bucket)
    with pytest.raises(errors.AccessError, match="no credentials for gs://box/a"):
        Objects(URL)
    assert scan(endpoint_url=endpoint).rows == []  # a public bucket
    setenv(GOOGLE_APPLICATION_CREDENTIALS='{"private_key": "hunter2"}')
    for use in (lambda: Objects(URL), lambda: scan(endpoint_url=endpoint)):
        with pytest.raises(OSError, match="cannot use GOOGLE_APPLICATION_CREDENTIALS") as raised:
            use()
        assert "hunter2" not in str(raised.value)
