"""A real MinIO on loopback, a proxy that puts faults before it, and the issuers of AWS's keys."""

import subprocess
from contextlib import closing, contextmanager, suppress
from datetime import datetime, timedelta, timezone
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import parse_qsl

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from harness import ROOT, background, free_port, wait_until
from standin import Refusal, Reply, StandIn

KEY_ID, SECRET = "made-up-id", "made-up/secret+for-tests"
REGION = "eu-west-1"


class Minio:
    """Seen through boto3, which shares no code with the program."""

    def __init__(self, port):
        self.port, self.url = port, f"http://127.0.0.1:{port}"
        session = boto3.Session(KEY_ID, SECRET, region_name=REGION)
        config = Config(proxies={}, retries={"total_max_attempts": 1})
        self.s3 = session.client("s3", endpoint_url=self.url, config=config)
        self.sts = session.client("sts", endpoint_url=self.url, config=config)

    def is_ready(self):
        with suppress(BotoCoreError, ClientError):
            return self.s3.create_bucket(Bucket="ready") and self.temporary_key()

    def temporary_key(self, **options):
        role = {"RoleArn": "arn:aws:iam::123456789012:role/any", "RoleSessionName": "test"}
        return self.sts.assume_role(**role, **options)["Credentials"]


@contextmanager
def running_minio(folder):
    home = subprocess.check_output([ROOT / "scripts/framework-env", "minio"], text=True).strip()
    env = {
        "MINIO_ROOT_USER": KEY_ID,
        "MINIO_ROOT_PASSWORD": SECRET,
        "MINIO_SITE_REGION": REGION,
        "MINIO_UPDATE": "off",  # Or it would ask its makers for a newer release.
        "MINIO_BROWSER": "off",
        "MINIO_CI_CD": "on",  # Sets less memory aside.
        "HOME": folder,
    }
    server = Minio(free_port())
    command = [Path(home, "bin/minio"), "server", "--quiet", folder / "data"]
    with background([*command, "--address", f"127.0.0.1:{server.port}"], env):
        wait_until(server.is_ready, "MinIO")
        yield server


def refusal(status, code, **headers):
    return Reply(f"<Error><Code>{code}</Code></Error>".encode(), status, headers)


class Bucket(StandIn):
    """A new bucket, behind a proxy. Requests pass unchanged, so MinIO checks their signatures."""

    def __init__(self, minio, name, tls=None):
        super().__init__(tls)
        self.minio, self.name, self.logdir = minio, name, f"s3://{name}/logs"
        #: Takes a request and a function that sends it on, and gives the reply.
        self.intercept = lambda request, send: send(request)
        minio.s3.create_bucket(Bucket=name)

    def handle(self, request):
        return self.intercept(request, self.send)

    def send(self, request):
        with closing(HTTPConnection("127.0.0.1", self.minio.port)) as connection:
            connection.request(*request.line.split(" "), request.body, dict(request.headers))
            reply = connection.getresponse()
            own = ("Content-Length", "Transfer-Encoding", "Connection")
            headers = {name: value for name, value in reply.getheaders() if name not in own}
            return Reply(reply.read(), reply.status, headers)

    def put(self, key, data, **options):
        self.minio.s3.put_object(Bucket=self.name, Key=key, Body=data, **options)

    def keys(self, prefix=""):
        pages = self.minio.s3.get_paginator("list_objects_v2")
        found = pages.paginate(Bucket=self.name, Prefix=prefix).search("Contents[].Key")
        return [key for key in found if key]

    def below(self, prefix):
        get = self.minio.s3.get_object
        return {
            key.removeprefix(prefix): get(Bucket=self.name, Key=key)["Body"].read()
            for key in self.keys(prefix)
        }

    def unfinished_uploads(self, key):
        return self.minio.s3.list_multipart_uploads(Bucket=self.name, Prefix=key).get("Uploads", [])


class Issuer(StandIn):
    """Stands in for EC2's metadata, a container's agent and web identity, with MinIO's keys."""

    PASSWORD = "what the platform gave"
    ROLES = "/latest/meta-data/iam/security-credentials/"

    def __init__(self, minio):
        super().__init__()
        self.minio, self.issued, self.life = minio, [], timedelta(hours=1)

    def issue(self):
        key = self.minio.temporary_key()
        self.issued.append(key)
        end = datetime.now(timezone.utc) + self.life
        return key | {"Expiration": end.strftime("%Y-%m-%dT%H:%M:%SZ")}

    def handle(self, request):
        headers, form = request.headers, dict(parse_qsl(request.body.decode()))
        if request.line == "PUT /latest/api/token":
            assert int(headers["X-aws-ec2-metadata-token-ttl-seconds"]) > 0
            return Reply(self.PASSWORD.encode())
        if form.get("WebIdentityToken") == self.PASSWORD and "Authorization" not in headers:
            action = form["Action"]
            xml = "".join(f"<{name}>{value}</{name}>" for name, value in self.issue().items())
            for name in ("Credentials", f"{action}Result", f"{action}Response"):
                xml = f"<{name}>{xml}</{name}>"
            return Reply(xml.encode())
        proof = "Authorization" if request.path == "/container" else "X-aws-ec2-metadata-token"
        if headers[proof] != self.PASSWORD:
            raise Refusal(401, "no proof")
        if request.path == self.ROLES:
            return Reply(b"trainer")
        assert request.path in ("/container", f"{self.ROLES}trainer")
        key = self.issue()
        return Reply(key | {"Token": key["SessionToken"], "SessionToken": None})
