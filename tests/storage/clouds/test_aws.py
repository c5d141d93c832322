import base64
import hashlib
import io
import json
from datetime import UTC, datetime, timedelta
from http.client import HTTPConnection
from pathlib import Path
from types import SimpleNamespace
from uuid import uuid4

import boto3
import certifi
import fsspec.config
import pytest
from botocore.awsrequest import AWSResponse
from werkzeug import Response

import fsarchive
from fsarchive import errors
from fsarchive.sources import addresses, remote
from fsarchive.storage.bucket import timeouts
from fsarchive.storage.bucket.connection import connect
from fsarchive.storage.bucket.objects import Objects
from fsarchive.storage.clouds import aws
from fsarchive.storage.location import BucketUrl
from tests.support import make

LAB = "https://minio.lab:9000"
SERVICES = f"services = lab\n[services lab]\ns3 =\n  endpoint_url = {LAB}"


@pytest.fixture(autouse=True)
def keys(setenv):
    setenv(AWS_ACCESS_KEY_ID="tests", AWS_SECRET_ACCESS_KEY="hunter2")


@pytest.fixture
def profile(setenv, tmp_path):
    return lambda text: setenv(AWS_CONFIG_FILE=make(tmp_path, {"config": f"[default]\n{text}\n"}) / "config")


def archive_client():
    return connect(BucketUrl("s3://box/a")).client


def scan_client(**options):
    return remote.open_tree(addresses.parse("s3://box"), options)._fs.s3


@pytest.mark.parametrize(
    ("settings", "variables", "url", "region"),
    [
        ("", {}, "https://box.s3.us-east-1.amazonaws.com", "us-east-1"),
        (f"endpoint_url = {LAB}", {}, f"{LAB}/box", "us-east-1"),
        (SERVICES, {"AWS_REGION": ""}, f"{LAB}/box", "us-east-1"),
        (f"[profile b]\nregion = lab\n{SERVICES}", {"AWS_PROFILE": "b"}, f"{LAB}/box", "lab"),
        (SERVICES, {"AWS_ENDPOINT_URL": "http://a/s3/"}, "http://a/s3/box", "us-east-1"),
        ("", {"AWS_ENDPOINT_URL": "http://a", "AWS_ENDPOINT_URL_S3": LAB}, f"{LAB}/box", "us-east-1"),
        ("s3 =\n  addressing_style = virtual", {"AWS_ENDPOINT_URL_S3": LAB}, "https://box.minio.lab:9000", "us-east-1"),
        ("region = eu-west-2\ns3 =\n  addressing_style = path", {}, "https://s3.eu-west-2.amazonaws.com/box", "eu-west-2"),
        (
            "region = eu-west-2",
            {"AWS_ENDPOINT_URL_S3": LAB, "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS": "true"},
            "https://box.s3.eu-west-2.amazonaws.com",
            "eu-west-2",
        ),
        (
            "region = eu-west-2",
            {"AWS_REGION": "cn-north-1", "AWS_DEFAULT_REGION": "eu-west-1"},
            "https://box.s3.cn-north-1.amazonaws.com.cn",
            "cn-north-1",
        ),
        (
            "use_fips_endpoint = true",
            {"AWS_DEFAULT_REGION": "us-gov-west-1", "AWS_USE_DUALSTACK_ENDPOINT": "true"},
            "https://box.s3-fips.dualstack.us-gov-west-1.amazonaws.com",
            "us-gov-west-1",
        ),
    ],
)  # fmt: skip
def test_scans_and_archives_go_where_the_settings_say(profile, setenv, settings, variables, url, region):
    profile(settings)
    setenv(**variables)
    config = archive_client().config
    assert ({value for name, value in config.items() if "endpoint" in name}, config["region"]) == (
        {url},
        region,
    )
    scan = scan_client().meta
    assert scan.region_name == region
    assert ("amazonaws" in scan.endpoint_url) == ("amazonaws" in url)


@pytest.mark.parametrize(
    ("settings", "variables"), [("", {"AWS_ENDPOINT": LAB}), (f"s3 =\n  endpoint_url = {LAB}", {})]
)
def test_an_endpoint_that_only_other_tools_read_does_not_lead_to_amazon(profile, setenv, settings, variables):
    profile(settings)
    setenv(**variables)
    for client in (archive_client, scan_client):
        with pytest.raises(errors.UsageError, match="would go to Amazon; set AWS_ENDPOINT_URL"):
            client()
    assert scan_client(endpoint_url=LAB).meta.endpoint_url == LAB
    setenv(AWS_IGNORE_CONFIGURED_ENDPOINT_URLS="true")
    assert "amazonaws" in archive_client().config["endpoint"]


@pytest.mark.parametrize("settings", [{"endpoint_url": LAB}, {"client_kwargs": {"endpoint_url": LAB}}])
def test_an_archive_does_not_go_to_amazon_while_fsspec_sends_scans_to_a_lab(monkeypatch, settings):
    monkeypatch.setitem(fsspec.config.conf, "s3", settings)
    assert scan_client().meta.endpoint_url == LAB
    with pytest.raises(errors.UsageError, match=r"fsspec's configuration .* would go to Amazon"):
        archive_client()


@pytest.mark.parametrize(
    ("settings", "variables", "message"),
    [
        ("", {"AWS_PROFILE": "typo"}, "typo"),
        ("services = typo", {}, "typo"),
        ("", {"AWS_ENDPOINT_URL": "ana:hunter2@minio.lab"}, "must be a URL"),
        ("", {"AWS_REGION": "eu west"}, "region"),
        ("", {"AWS_REGION": "lab\n", "AWS_ENDPOINT_URL": LAB}, "region has a line end"),
        ("ca_bundle = /no/such.pem", {}, "CA bundle /no/such.pem"),
        ("", {"AWS_CA_BUNDLE": __file__}, "no certificate"),
    ],
)
def test_a_bad_setting_is_named(profile, setenv, settings, variables, message):
    profile(settings)
    setenv(**{"AWS_ENDPOINT_URL_S3": ""} | variables)
    with pytest.raises(errors.ArchiveError, match=message) as raised:
        Objects(BucketUrl("s3://box/a"))
    assert "hunter2" not in str(raised.value)


def refusal(status, code, detail="", **headers):
    return Response(f"<Error><Code>{code}</Code>{detail}</Error>", status, headers)


def signed(request):
    """The key and the region."""
    return request.headers["Authorization"].partition("Credential=")[2].split("/")[0:3:2]


@pytest.fixture
def store(moto, serve, setenv):
    """A new bucket with Object Lock's versions, behind a rule that may answer in the store's place."""
    name = uuid4().hex
    boto3.client("s3", "us-east-1", endpoint_url=moto["endpoint_url"]).create_bucket(
        Bucket=name, ObjectLockEnabledForBucket=True
    )

    def forward(request):
        connection = HTTPConnection(moto["endpoint_url"].removeprefix("http://"))
        connection.request(request.method, request.environ["RAW_URI"], request.data, dict(request.headers))
        reply = connection.getresponse()
        response = Response(reply.read(), reply.status)
        response.headers.update(reply.getheaders())
        connection.close()
        return response

    def store(rule=lambda _: None, tls=None):
        endpoint, requests = serve(lambda request: rule(request) or forward(request), tls)
        setenv(AWS_ENDPOINT_URL=endpoint)
        return BucketUrl(f"s3://{name}/lab.fsa"), requests

    return store


def use_every_request(url):
    objects, large = Objects(url), bytes(65 << 20)
    assert objects.head("a") is None
    objects.create("a", b"1")
    objects.put("large", io.BytesIO(large))
    objects.rename("a", "b")
    assert (objects.head("a"), objects.get("b"), objects.head("large").size) == (None, b"1", len(large))
    objects.delete("large")
    assert "large" not in objects.list("")


def test_the_usual_bucket_costs_no_request_to_find(store):
    url, requests = store()
    assert Objects(url).head("a") is None
    assert len(requests) == 1


@pytest.mark.parametrize(
    "reply",
    [
        refusal(301, "PermanentRedirect", **{"x-amz-bucket-region": "eu-west-1"}),
        refusal(400, "AuthorizationHeaderMalformed", "<Region>eu-west-1</Region>"),
    ],
)
def test_a_bucket_in_another_region_is_found(store, root, reply):
    url, requests = store(lambda request: reply if signed(request)[1] != "eu-west-1" else None)
    objects = Objects(url)
    assert (objects.head("a"), objects.list("")) == (None, {})
    assert sum(signed(request)[1] != "eu-west-1" for request in requests) == 2
    arc = fsarchive.open(url, create=True)
    arc.ingest(make(root, {"f": "1"}), content="store")
    assert fsarchive.open(url).cat(root / "f") == b"1"
    assert fsarchive.open(create=True).ingest(f"{url}/manifests").status == "ok"


def test_at_amazon_the_other_region_has_its_own_host(setenv):
    def answer(request, **_):
        """In place of sending the request."""
        status = 200 if ".ap-south-1." in request.url else 301
        body = b"<ListBucketResult/>" if status == 200 else b"<Error><Code>PermanentRedirect</Code></Error>"
        headers = {"x-amz-bucket-region": "ap-south-1"}
        return AWSResponse(request.url, status, headers, SimpleNamespace(stream=lambda: [body]))

    setenv(AWS_USE_DUALSTACK_ENDPOINT="true")
    bucket = aws.Bucket("box")
    bucket._client.meta.events.register("before-send", answer)
    assert bucket.find_region()
    assert bucket.route == ("https://box.s3.dualstack.ap-south-1.amazonaws.com", "ap-south-1")


def object_lock(request):
    """As S3 checks it. The request that completes an upload would have to give the checksum of the whole object."""
    given = request.headers.get("x-amz-checksum-sha256")
    is_upload = request.method == "PUT" and "x-amz-copy-source" not in request.headers
    if (is_upload or "delete" in request.args) and not given:
        return refusal(400, "InvalidRequest")
    is_right = given == base64.b64encode(hashlib.sha256(request.data).digest()).decode()
    if given and (not is_right or (request.method == "POST" and "uploadId" in request.args)):
        return refusal(400, "BadDigest")
    return None


@pytest.mark.parametrize("calculation", ["when_supported", "when_required"])
def test_a_bucket_with_object_lock_takes_every_request(store, setenv, calculation):
    setenv(AWS_REQUEST_CHECKSUM_CALCULATION=calculation)
    url, requests = store(object_lock)
    use_every_request(url)
    assert sum(bool(object_lock(request)) for request in requests) == (calculation == "when_required")
    assert any("partNumber" in request.args for request in requests)


@pytest.mark.parametrize("passphrase", [None, "x"])
def test_upkeep_works_under_object_lock(store, root, passphrase):
    arc = fsarchive.open(store(object_lock)[0], create=True, passphrase=passphrase)
    arc.ingest(make(root, {"kept": "1", "gone": "2"}), content="store")
    arc.forget(root / "gone", yes=True)
    arc.vacuum()
    assert not arc.check(read_data=True)
    assert arc.cat(root / "kept") == b"1"


@pytest.mark.parametrize("reply", [refusal(400, "InvalidArgument"), refusal(501, "NotImplemented")])
def test_a_store_that_refuses_checksums_gets_none(store, monkeypatch, reply):
    monkeypatch.setitem(timeouts.RETRIES, "max_retries", 0)

    def has_checksum(request):
        return any("checksum" in name.lower() for name, _ in request.headers)

    url, requests = store(lambda request: reply if has_checksum(request) else None)
    use_every_request(url)
    assert sum(map(has_checksum, requests)) == 1


def test_another_refusal_keeps_its_code_and_the_checksums(store):
    url, requests = store(
        lambda request: (
            object_lock(request) or (refusal(400, "InvalidArgument") if "bad" in request.path else None)
        )
    )
    objects = Objects(url)
    with pytest.raises(OSError, match="InvalidArgument"):
        objects.put("bad", b"1")
    requests.clear()
    objects.put("good", b"1")
    assert len(requests) == 1


def test_keys_are_renewed_before_they_expire(store, profile, monkeypatch, tmp_path):
    def issue(key):
        expiry = (datetime.now(UTC) + timedelta(minutes=1)).isoformat()
        keys = {"Version": 1, "AccessKeyId": key, "SecretAccessKey": "s", "Expiration": expiry}
        (tmp_path / "keys").write_text(json.dumps(keys))

    url, requests = store()
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    profile(f"credential_process = cat {tmp_path}/keys")
    issue("first")
    objects = Objects(url)
    objects.head("a")
    issue("second")
    objects.head("a")
    assert [signed(request)[0] for request in requests] == ["first", "second"]
    (tmp_path / "keys").unlink()
    with pytest.raises(PermissionError, match="custom-process"):
        objects.head("a")


def test_a_role_is_assumed_and_a_lost_token_file_is_no_lost_bucket(store, setenv, monkeypatch, tmp_path):
    url, requests = store()
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    token = make(tmp_path, {"token": "issued"}) / "token"
    setenv(AWS_ROLE_ARN="arn:aws:iam::123456789012:role/lab", AWS_WEB_IDENTITY_TOKEN_FILE=token)

    def scan():
        return remote.open_tree(addresses.parse(f"s3://{url.authority}"), {})

    assert Objects(url).head("a") is None and scan().answers("/")
    assert {signed(request)[0][:4] for request in requests if url.authority in request.path} == {"ASIA"}
    token.unlink()
    assert not scan().answers("/")
    with pytest.raises(errors.AccessError, match=r"credentials need is missing: .*/token"):
        Objects(url)


@pytest.mark.parametrize("place", ["AWS_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "profile"])
def test_a_labs_own_authority_is_trusted(store, profile, setenv, tmp_path, monkeypatch, tls, place):
    url, _ = store(tls=tls)
    monkeypatch.setitem(timeouts.RETRIES, "max_retries", 0)
    with pytest.raises(errors.SystemFailure, match=r"certificate is not trusted \(UnknownIssuer\)"):
        Objects(url).put("a", b"1")
    bundle = tmp_path / "bundle.pem"
    bundle.write_bytes(Path(certifi.where()).read_bytes() + (tmp_path / "ca.pem").read_bytes())
    if place == "profile":
        profile(f"ca_bundle = {bundle}")
    else:
        setenv(**{place: bundle})
    Objects(url).put("a", bytes(1 << 20))
    assert fsarchive.open(create=True).ingest(str(url)).status == "ok"


def test_a_program_that_prints_no_keys_is_named(store, profile, monkeypatch):
    url, _ = store()
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    profile("credential_process = echo Please log in")
    with pytest.raises(PermissionError, match="credential_process printed no JSON"):
        Objects(url)
