import json
import time

import pytest
from azure.identity import ClientSecretCredential, DefaultAzureCredential
from azure.storage.blob import ContainerClient
from werkzeug import Response

from fsarchive import errors
from fsarchive.sources import addresses, remote
from fsarchive.storage.bucket.connection import connect
from fsarchive.storage.bucket.objects import Objects
from fsarchive.storage.clouds import azure
from fsarchive.storage.location import BucketUrl
from tests.sources.servers import AZURE_KEY

LAB = "https://lab.blob.core.windows.net"


@pytest.fixture
def variables(setenv):
    return lambda **values: setenv(**{f"AZURE_STORAGE_{name}": value for name, value in values.items()})


@pytest.mark.parametrize(
    ("authority", "values", "endpoint"),
    [
        ("box", {"ACCOUNT": "lab"}, LAB),
        ("box@lab", {"ACCOUNT_NAME": "other"}, LAB),
        ("box@lab.dfs.core.windows.net", {"ENDPOINT": "https://elsewhere"}, LAB),
        ("box@lab.dfs.core.chinacloudapi.cn", {}, "https://lab.blob.core.chinacloudapi.cn"),
        (
            "box",
            {"SERVICE_ENDPOINT": "https://lab.z1.dfs.storage.azure.net/"},
            "https://lab.z1.blob.storage.azure.net",
        ),
    ],
)
def test_scans_and_archives_go_to_the_blob_endpoint(variables, authority, values, endpoint):
    variables(KEY=AZURE_KEY, **values)
    config = connect(BucketUrl(f"az://{authority}/a")).client.config
    assert (config["endpoint"], config["account_name"]) == (endpoint, "lab")
    assert remote.open_tree(addresses.parse(f"az://{authority}"), {}).volume == f"{endpoint}/box"


@pytest.mark.parametrize(
    "text",
    [
        f"AccountName=lab;AccountKey={AZURE_KEY}",
        f"DefaultEndpointsProtocol=http;accountname=lab;AccountKey={AZURE_KEY};EndpointSuffix=core.usgovcloudapi.net;",
        f"BlobEndpoint={LAB}/;SharedAccessSignature=sv=1&sig=abc",
        f"AccountName=lab;AccountKey={AZURE_KEY};BlobEndpoint=https://files.example.org",
    ],
)
def test_a_connection_string_means_what_it_means_to_the_sdk(variables, text):
    variables(CONNECTION_STRING=text, ACCOUNT_KEY="b3RoZXI=", ACCOUNT_NAME="other")
    ours, theirs = azure.container("box", {}), ContainerClient.from_connection_string(text, "box")
    assert f"{ours.endpoint}/box" + (f"?{ours.sas}" if ours.sas else "") == theirs.url
    assert (ours.account, ours.key) == ("lab", theirs.credential and theirs.credential.account_key)


def test_the_emulator_has_its_published_key(variables):
    variables(CONNECTION_STRING="UseDevelopmentStorage=true")
    ours = azure.container("box", {})
    theirs = ContainerClient.from_connection_string("UseDevelopmentStorage=true", "box")
    assert f"{ours.endpoint}/box" == theirs.url
    assert ours.key == pytest.importorskip("azure.storage.blob._shared.parser").DEVSTORE_ACCOUNT_KEY


def test_the_order_of_sign_ins(variables):
    assert isinstance(azure.container("box@lab", {}).sign_in, DefaultAzureCredential)
    variables(TENANT_ID="t", CLIENT_ID="c", CLIENT_SECRET="s")
    assert isinstance(azure.container("box@lab", {}).sign_in, ClientSecretCredential)
    variables(SAS_TOKEN="?sig=abc")
    assert azure.container("box@lab", {}) == azure.Container("box", "lab", LAB, sas="sig=abc")
    variables(KEY=AZURE_KEY)
    assert azure.container("box@lab", {}) == azure.Container("box", "lab", LAB, key=AZURE_KEY)
    assert azure.container("box@lab", {"anon": True}) == azure.Container("box", "lab", LAB)


@pytest.mark.parametrize(
    ("authority", "values", "message"),
    [
        ("box", {}, "name the account"),
        ("box", {"CONNECTION_STRING": "hunter2"}, "needs an AccountName"),
        (
            "box@other",
            {"CONNECTION_STRING": f"BlobEndpoint={LAB};SharedAccessSignature=sig=hunter2"},
            "account lab",
        ),
        ("box@lab", {"CLIENT_SECRET": "hunter2"}, "needs a tenant"),
        ("box@lab", {"KEY": "hunter2"}, "not Base64"),
    ],
)
def test_a_bad_setting_is_named(variables, authority, values, message):
    variables(**values)
    with pytest.raises(errors.UsageError, match=message) as raised:
        Objects(BucketUrl(f"az://{authority}/a"))
    assert "hunter2" not in str(raised.value)


@pytest.mark.not_quick
@pytest.mark.parametrize("sas", ["", "?sv=1&sig=a%2Bb%3D"])
def test_both_send_the_same_signature_or_token(serve, setenv, variables, tls, tmp_path, sas):
    token = {"access_token": "issued", "expires_on": int(time.time()) + 3600, "token_type": "Bearer"}
    identity, _ = serve(lambda _: Response(json.dumps(token), content_type="application/json"))
    setenv(
        AZURE_TOKEN_CREDENTIALS="ManagedIdentityCredential", IDENTITY_ENDPOINT=identity, IDENTITY_HEADER="h"
    )
    endpoint, requests = serve(lambda _: Response(status=404), tls)
    setenv(REQUESTS_CA_BUNDLE=tmp_path / "ca.pem")
    variables(SERVICE_ENDPOINT=f"{endpoint}/lab", SAS_TOKEN=sas, TOKEN="only obstore reads this")
    assert Objects(BucketUrl("az://box@lab/a")).head("f") is None
    assert remote.open_tree(addresses.parse("az://box@lab"), {}).answers("/d")
    sent = {(request.headers.get("Authorization"), request.args.get("sig")) for request in requests}
    assert sent == {(None, "a+b=") if sas else ("Bearer issued", None)}
