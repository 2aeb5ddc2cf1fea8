import datetime
import ipaddress
import json
import os
import shutil
import ssl
import sys
import uuid
from pathlib import Path
from urllib.parse import quote
from urllib.request import ProxyHandler, Request, build_opener

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from harness import background, free_port, stepscope, wait_until
from s3_server import KEY_ID, REGION, SECRET, Bucket, running_minio
from storage_standin import Storage, Tokens
from vertex_standin import Vertex


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setenv("STEPSCOPE_RETRY_DELAY", "2ms")
    monkeypatch.setenv("STEPSCOPE_RETRY_FOR", "30s")
    for name in list(os.environ):
        if name.startswith(
            ("GOOGLE_CLOUD_", "CLOUD_ML_", "GCLOUD_", "CLOUDSDK_CORE_", "CLOUDSDK_ACTIVE_")
        ):
            monkeypatch.delenv(name)


@pytest.fixture
def tokens(monkeypatch):
    with Tokens() as server:
        monkeypatch.setenv("GCE_METADATA_HOST", server.host)
        monkeypatch.setenv("STEPSCOPE_OAUTH_ENDPOINT", server.url)
        yield server


@pytest.fixture
def storage(tokens, monkeypatch, tmp_path):
    with Storage(tokens) as server:
        monkeypatch.setenv("STEPSCOPE_STORAGE_ENDPOINT", server.url)
        monkeypatch.setenv("STEPSCOPE_GCS_MOUNT", str(tmp_path / "gcs"))
        monkeypatch.delenv("STORAGE_EMULATOR_HOST")
        yield server


@pytest.fixture
def vertex(tokens, monkeypatch):
    with Vertex(tokens) as server:
        monkeypatch.setenv("STEPSCOPE_VERTEX_ENDPOINT", server.url)
        yield server


@pytest.fixture
def board(vertex):
    return stepscope("tensorboard", "create", "profiles").stdout.strip()


@pytest.fixture
def tls():
    """A server's context for 127.0.0.1, whose certificate is in tls.pem."""
    key = rsa.generate_private_key(65537, 2048)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "stand-in")])
    now, day = datetime.datetime.now(datetime.timezone.utc), datetime.timedelta(days=1)
    loopback = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(loopback, critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    Path("tls.pem").write_bytes(certificate.public_bytes(pem) + private)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("tls.pem")
    return context


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    if not shutil.which("micromamba"):
        pytest.skip("MinIO comes from conda-forge, which needs micromamba")
    with running_minio(tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture
def bucket(minio, monkeypatch):
    with Bucket(minio, f"b-{uuid.uuid4().hex}") as proxy:
        monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.url)
        monkeypatch.setenv("AWS_REGION", REGION)
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", KEY_ID)
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
        yield proxy


class Emulator:
    """A client of gcp-storage-emulator that shares no code with the program."""

    def __init__(self, url):
        self.url = url

    def call(self, path, body=None, kind="application/json"):
        request = Request(self.url + path, body, {"Content-Type": kind})
        with build_opener(ProxyHandler({})).open(request) as reply:
            return reply.read()

    def make_bucket(self, name):
        try:
            return self.call("/storage/v1/b", json.dumps({"name": name}).encode())
        except OSError:
            return None

    def below(self, prefix):
        bucket, folder = prefix.split("/", 1)
        objects = f"/storage/v1/b/{bucket}/o"
        listed = json.loads(self.call(f"{objects}?prefix={quote(folder)}")).get("items", [])
        return {
            item["name"].removeprefix(folder): self.call(
                f"/download{objects}/{quote(item['name'], safe='')}?alt=media"
            )
            for item in listed
        }


@pytest.fixture
def emulator(monkeypatch):
    port = free_port()
    client = Emulator(f"http://127.0.0.1:{port}")
    command = [sys.executable, "-m", "gcp_storage_emulator", "start", "--in-memory", "--quiet"]
    with background([*command, "--host", "127.0.0.1", "--port", port]):
        wait_until(lambda: client.make_bucket("bucket"), "the storage emulator")
        assert client.make_bucket("tenant")
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", client.url)
        yield client
