"""The store on real servers, with credentials given in each of the usual ways.

S3 is SeaweedFS and Azure is Azurite. Google's store and the token services are stand-ins.
"""

import hashlib
import json
import os
import secrets
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs

import pytest

from tests.services import azurite as azure
from tests.services.programs import free_port
from tests.services.s3 import KEY, SECRET
from tests.streams import stream
from tskstream_worker.errors import Unavailable
from tskstream_worker.monitoring.logs import masked
from tskstream_worker.runtime.clouds import CLOUDS
from tskstream_worker.runtime.store import Store, object_path

pytestmark = pytest.mark.xdist_group("store")


@pytest.fixture(autouse=True)
def give(monkeypatch, tmp_path):
    """Sets variables. Every way to the user's credentials, or off this machine, is shut first."""

    def set_all(variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))

    for name in list(os.environ):
        if name.upper().startswith(("AWS_", "AZURE_", "GOOGLE_", "GCE_", "CLOUDSDK_", "BOTO_")):
            monkeypatch.delenv(name)
    closed = f"127.0.0.1:{free_port()}"
    proxies = {"http_proxy": f"http://{closed}", "https_proxy": f"http://{closed}"}
    proxies["no_proxy"] = "127.0.0.1"
    set_all(proxies | {name.upper(): value for name, value in proxies.items()})
    set_all({"HOME": tmp_path, "AWS_EC2_METADATA_DISABLED": "true", "NO_GCE_CHECK": "true"})
    set_all(dict.fromkeys(("GCE_METADATA_HOST", "GCE_METADATA_IP"), closed))
    set_all(dict.fromkeys(("AWS_METADATA_ENDPOINT", "AZURE_MSI_ENDPOINT"), f"http://{closed}"))
    return set_all


@pytest.fixture(scope="module")
def azurite(tmp_path_factory):
    with azure.Azurite(tmp_path_factory.mktemp("azurite")) as server:
        yield server


@pytest.fixture
def stand_in():
    """A server that gives `answers` by the start of the path, and keeps its `requests`."""

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
            server.requests.append((self.path, self.headers, body))
            (reply,) = (v for start, v in server.answers.items() if self.path.startswith(start))
            content = json.dumps(reply).encode()
            self.send_response(200)
            self.send_header("Content-Length", str(len(content)))
            self.send_header("ETag", '"1"')
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST = do_PUT = answer

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.requests = f"http://127.0.0.1:{server.server_port}", []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def refusal(url):
    with pytest.raises(Unavailable) as refused:
        Store(url).check("w")
    (line,) = masked(str(refused.value)).splitlines()
    return line


@pytest.mark.parametrize("where", ["folder", "s3", "azurite"])
def test_objects_are_written_listed_read_and_deleted(where, request, give, tmp_path):
    url = tmp_path.as_uri()
    if where != "folder":
        server = request.getfixturevalue(where)
        give(server.client_env)
        url = server.url
    url += f"/{secrets.token_hex(4)}"
    store, neighbour = Store(url), Store(f"{url}-2")
    small, large = object_path("learner-0", "ab", 7), object_path("scorer-1", "ab", 2, is_part=True)
    assert store.objects() == []
    contents = {small: b"state", large: secrets.token_bytes(12 << 20)}  # uploaded in pieces
    for path, content in contents.items():
        store.put(path, content)
    neighbour.put(small, b"another deployment's")
    store.check("worker/0")
    assert {path: store.get(path) for path in contents} == contents
    assert sorted((o.task, o.lineage, o.is_part, o.number, o.size) for o in store.objects()) == [
        ("learner-0", "ab", False, 7, 5),
        ("scorer-1", "ab", True, 2, 12 << 20),
    ]
    assert [o.path for o in store.objects("learner-0")] == [small]
    store.delete([small, large])
    assert store.get(small) is None
    assert store.objects() == [] and neighbour.get(small) == b"another deployment's"


def test_a_worker_checkpoints_to_azure_and_recovers_from_it(deploy, azurite):
    deployment = deploy({"checkpoint_url": azurite.url}, env=azurite.client_env)
    messages = stream(1500)
    deployment.send("labelled", messages[:1000])
    first = deployment.start()
    first.wait(lambda: first.metric("model_version") == 1000, "the labels", 300)
    first.stop()
    deployment.send("labelled", messages[1000:])
    second = deployment.start()
    second.wait(lambda: second.metric("model_version") == 1500, "the other labels")
    (recovery,) = [line for line in second.logs("recovered") if line["task"] == "learner-0"]
    assert recovery["checkpoint"] > 0 and recovery["changes_replayed"] == 0


@pytest.mark.parametrize("profile", ["default", "work"])
def test_aws_keys_region_and_endpoint_come_from_a_profile(s3, give, tmp_path, profile):
    keys = f"aws_access_key_id = {KEY}\naws_secret_access_key = {SECRET}"
    write(tmp_path / ".aws/credentials", f"[{profile}]\n{keys}")
    place = f"region = eu-west-3\nendpoint_url = {s3.client_env['AWS_ENDPOINT']}"
    write(tmp_path / ".aws/config", f"[profile {profile}]\n{place}")
    give({"AWS_PROFILE": profile} if profile != "default" else {})
    Store(s3.url).check("w")
    assert CLOUDS["s3"]()["config"]["region"] == "eu-west-3"


def test_aws_variables_beat_the_profile(s3, give, tmp_path):
    wrong = "aws_access_key_id = a\naws_secret_access_key = b\nendpoint_url = http://127.0.0.1:1"
    write(tmp_path / ".aws/config", f"[default]\nregion = eu-west-3\n{wrong}")
    give(s3.client_env)
    Store(s3.url).check("w")
    assert CLOUDS["s3"]()["config"]["region"] == "us-east-1"


def test_an_aws_single_sign_on_is_exchanged_for_keys(give, stand_in, tmp_path, monkeypatch):
    later, start = datetime.now(UTC) + timedelta(hours=8), "http://127.0.0.1/start"
    role = {"accessKeyId": "sso-key", "secretAccessKey": "sso-secret", "sessionToken": "session"}
    role["expiration"] = round(later.timestamp() * 1000)
    stand_in.answers = {"/federation/credentials": {"roleCredentials": role}, "/models/": {}}
    login = (
        f"sso_start_url = {start}\nsso_region = eu-west-1\nsso_account_id = 1\nsso_role_name = r"
    )
    write(tmp_path / ".aws/config", f"[profile work]\n{login}")
    token = json.dumps({"accessToken": "signed-in", "expiresAt": later.isoformat()})
    write(tmp_path / f"sso/{hashlib.sha1(start.encode()).hexdigest()}.json", token)
    # botocore fixes this folder under the home when it is imported.
    monkeypatch.setattr(
        "botocore.credentials.SSOProvider._SSO_TOKEN_CACHE_DIR", str(tmp_path / "sso")
    )
    give({"AWS_PROFILE": "work", "AWS_ENDPOINT_URL": stand_in.url})
    Store("s3://models").put("a", b"state")
    (_, exchange, _), (_, upload, _) = stand_in.requests
    assert exchange["x-amz-sso_bearer_token"] == "signed-in"
    assert "Credential=sso-key/" in upload["Authorization"]
    assert upload["x-amz-security-token"] == "session"


def test_missing_or_wrong_aws_credentials_are_named_in_one_line(s3, give, tmp_path):
    give({"AWS_ENDPOINT": s3.client_env["AWS_ENDPOINT"]})
    assert "Unable to locate credentials" in refusal(s3.url)
    give({"AWS_PROFILE": "work"})
    assert "profile (work) could not be found" in refusal(s3.url)
    keys = f"aws_access_key_id = {KEY}\naws_secret_access_key = wrong-secret"
    write(tmp_path / ".aws/credentials", f"[work]\n{keys}")
    line = refusal(s3.url)
    assert "SignatureDoesNotMatch" in line and "wrong-secret" not in line


def test_a_google_federation_file_is_exchanged_for_a_token_once(give, stand_in, tmp_path):
    stand_in.answers = {"/token": {"access_token": "federated", "expires_in": 3600}, "/models/": {}}
    federation = {
        "type": "external_account",
        "audience": "//iam.invalid/projects/1/locations/global/workloadIdentityPools/p/providers/q",
        "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        "token_url": f"{stand_in.url}/token",
        "credential_source": {"file": str(write(tmp_path / "identity", "the-pods-identity"))},
    }
    file = write(tmp_path / "federation.json", json.dumps(federation))
    give({"GOOGLE_APPLICATION_CREDENTIALS": file, "GOOGLE_BASE_URL": stand_in.url})
    store = Store("gs://models")
    for path in "ab":
        store.put(path, b"state")
    (_, _, exchange), *uploads = stand_in.requests
    assert parse_qs(exchange)["subject_token"] == ["the-pods-identity"]
    assert parse_qs(exchange)["scope"] == ["https://www.googleapis.com/auth/cloud-platform"]
    assert [headers["Authorization"] for _, headers, _ in uploads] == ["Bearer federated"] * 2


def test_a_google_key_in_a_variable_is_still_read(give, stand_in):
    stand_in.answers = {"/models/": {}}
    key = dict.fromkeys(("private_key", "private_key_id", "client_email"), "")
    key |= {"gcs_base_url": stand_in.url, "disable_oauth": True}
    give({"GOOGLE_SERVICE_ACCOUNT_KEY": json.dumps(key)})
    Store("gs://models").put("a", b"state")
    assert [body for _, _, body in stand_in.requests] == ["state"]


def test_a_missing_google_file_is_named(give, tmp_path):
    give({"GOOGLE_APPLICATION_CREDENTIALS": tmp_path / "absent.json"})
    give({"GOOGLE_BASE_URL": f"http://127.0.0.1:{free_port()}"})
    assert "absent.json" in refusal("gs://models")


@pytest.mark.parametrize("way", ["signature", "command line", "beside another account's string"])
def test_azure_takes_its_other_credentials(azurite, give, way):
    string, endpoint = "AZURE_STORAGE_CONNECTION_STRING", azurite.endpoint
    ways = {
        "signature": {
            string: f"BlobEndpoint={endpoint}/;SharedAccessSignature={azurite.signature()}"
        },
        "command line": {
            "AZURE_STORAGE_ACCOUNT": azure.ACCOUNT,
            "AZURE_STORAGE_KEY": azure.KEY,
            "AZURE_STORAGE_ENDPOINT": endpoint,
        },
        "beside another account's string": {
            string: "AccountName=other;AccountKey=b3RoZXI=;BlobEndpoint=http://127.0.0.1:1/other",
            "AZURE_STORAGE_ACCOUNT_NAME": azure.ACCOUNT,
            "AZURE_STORAGE_ACCOUNT_KEY": azure.KEY,
            "AZURE_STORAGE_ENDPOINT": endpoint,
        },
    }
    give(ways[way])
    store, path = Store(f"{azurite.url}/{secrets.token_hex(4)}"), object_path("learner-0", "ab", 1)
    store.put(path, b"state")  # and no delete, which Azurite cannot do under a signature
    assert store.get(path) == b"state" and [o.path for o in store.objects()] == [path]


def test_the_portals_connection_string_leads_to_its_account(give):
    parts = "DefaultEndpointsProtocol=https;AccountName=a;AccountKey=a2V5==;EndpointSuffix=invalid"
    give({"AZURE_STORAGE_CONNECTION_STRING": parts})
    config = {"account_name": "a", "account_key": "a2V5==", "endpoint": "https://a.blob.invalid"}
    assert CLOUDS["az"]() == {"config": config}


@pytest.mark.parametrize(
    "text",
    [
        "AccountName=testaccount;AccountKey=hunter22;BlobEndpoint={endpoint}",
        "AccountName=testaccount;AccountKey=hunter22!;BlobEndpoint={endpoint}",
        "BlobEndpoint={endpoint};SharedAccessSignature=sv=2019-12-12&se=2099-01-01T00:00Z&sig=hunter22",
        "BlobEndpoint=http://127.0.0.1:1/a;SharedAccessSignature=se=00:00Z&sig=hunter22",
        "hunter22",
    ],
)
def test_a_wrong_connection_string_is_refused_without_its_secret(azurite, give, text):
    give({"AZURE_STORAGE_CONNECTION_STRING": text.format(endpoint=azurite.endpoint)})
    line = refusal(azurite.url)
    assert "cannot write to the store at az://models" in line and "hunter22" not in line
