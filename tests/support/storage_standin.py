"""Stand-ins for Cloud Storage, and for the token endpoint and metadata server."""

import base64
import itertools
import json
import re
import time
from urllib.parse import parse_qsl, unquote

import google_crc32c
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding
from standin import Refusal, Reply, StandIn

QUANTUM = 256 * 1024


def crc32c(data):
    return base64.b64encode(google_crc32c.value(data).to_bytes(4, "big")).decode()


def from_base64url(text):
    return base64.urlsafe_b64decode(text + "=" * (-len(text) % 4))


class Tokens(StandIn):
    def __init__(self):
        super().__init__()
        self.issued = []
        self.expired = set()
        self.life_s = 3600
        self.public_key = None
        self.exchanges = []

    def check(self, request):
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if token not in self.issued or token in self.expired:
            raise Refusal(401, f"invalid token {token}")

    def is_signed(self, assertion):
        header, claims, signature = assertion.split(".")
        signed = f"{header}.{claims}".encode()
        try:
            self.public_key.verify(
                from_base64url(signature), signed, padding.PKCS1v15(), hashes.SHA256()
            )
        except InvalidSignature:
            return False
        self.jwt = {**json.loads(from_base64url(header)), **json.loads(from_base64url(claims))}
        return True

    def accepts(self, form):
        if form["grant_type"] == "urn:ietf:params:oauth:grant-type:jwt-bearer":
            return self.is_signed(form["assertion"])
        user = {"client_id": "id", "client_secret": "s&cret", "refresh_token": "1//refresh"}
        return form == {"grant_type": "refresh_token", **user}

    def issue(self):
        self.issued.append(f"ya29.secret-{len(self.issued)}")
        return self.issued[-1]

    def impersonate(self, request):
        """Afterwards the caller's own token is good for nothing."""
        self.check(request)
        self.expired.add(request.headers["Authorization"].removeprefix("Bearer "))
        self.exchanges.append(json.loads(request.body))
        expiry = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + self.life_s))
        return Reply({"accessToken": self.issue(), "expireTime": expiry})

    def handle(self, request):
        if request.path.endswith(":generateAccessToken"):
            return self.impersonate(request)
        if request.path == "/identity":
            return Reply({"value": request.headers["X-Subject"]})
        if request.path == "/v1/token":
            client = {"client": request.headers["Authorization"]}
            self.exchanges.append(dict(parse_qsl(request.body.decode())) | client)
        elif request.path == "/token":
            if not self.accepts(dict(parse_qsl(request.body.decode()))):
                return Reply({"error": "invalid_grant", "error_description": "revoked"}, 400)
        elif request.headers["Metadata-Flavor"] != "Google":
            raise Refusal(403, "Metadata-Flavor is missing")
        elif request.path == "/computeMetadata/v1/project/project-id":
            return Reply(b"machine-project")
        elif request.path == "/computeMetadata/v1/instance/service-accounts/default/email":
            return Reply(b"machine@example.test")
        elif request.path != "/computeMetadata/v1/instance/service-accounts/default/token":
            raise Refusal(404, "no such path")
        return Reply({"access_token": self.issue(), "expires_in": self.life_s})


class Storage(StandIn):
    """Lists in pages of two, after an empty page. Like a job, callers may only create and view."""

    def __init__(self, tokens, tls=None):
        super().__init__(tls)
        self.tokens = tokens
        self.objects = {}  # By "bucket/name".
        self.generations = {}
        self.counter = itertools.count(1)
        self.sessions = []
        self.may_delete = False
        self.chunk_limit = None  # Stores only so much of each chunk.
        self.damages = False

    def put(self, key, data):
        self.objects[key] = data
        self.generations[key] = next(self.counter)

    def below(self, prefix):
        found = list(self.objects.items())
        return {key.removeprefix(prefix): data for key, data in found if key.startswith(prefix)}

    def resource(self, key):
        if key not in self.objects:
            raise Refusal(404, "no such object")
        return {
            "name": key.split("/", 1)[1],
            "size": str(len(self.objects[key])),
            "generation": str(self.generations[key]),
            "crc32c": crc32c(self.objects[key]),
            "updated": "2026-01-02T03:04:05.678Z",
        }

    def require_delete(self):
        if not self.may_delete:
            raise Refusal(403, "storage.objects.delete is denied")

    def create(self, key, data, query):
        generation = self.generations.get(key, 0)
        if int(query.get("ifGenerationMatch", generation)) != generation:
            raise Refusal(412, "the precondition failed")
        if key in self.objects:
            self.require_delete()
        self.put(key, data)
        return self.resource(key)

    def list(self, bucket, query):
        if "pageToken" not in query:
            return {"nextPageToken": "0+/="}
        prefix = f"{bucket}/{query['prefix']}"
        names = sorted(n for n in self.below(prefix) if "delimiter" not in query or "/" not in n)
        first = int(query["pageToken"].removesuffix("+/="))
        page = {"items": [self.resource(prefix + name) for name in names[first : first + 2]]}
        return page | ({"nextPageToken": f"{first + 2}+/="} if first + 2 < len(names) else {})

    def read(self, key, request):
        generation = self.resource(key)["generation"]
        if request.query.get("generation", generation) != generation:
            raise Refusal(404, "no such generation")
        first, last = map(int, request.headers["Range"].removeprefix("bytes=").split("-"))
        data = self.objects[key][first : last + 1]
        return Reply(data[::-1] if self.damages else data, 206 if data else 416)

    def start_upload(self, bucket, request):
        if request.query["uploadType"] == "media":
            key = f"{bucket}/{request.query['name']}"
            return Reply(self.create(key, request.body, request.query))
        wanted = json.loads(request.body)
        key = f"{bucket}/{wanted['name']}"
        self.sessions.append({"key": key, "data": b"", "query": request.query, **wanted})
        return Reply(headers={"Location": f"{self.url}/session/{len(self.sessions) - 1}"})

    def take_chunk(self, session, request):
        where = re.fullmatch(r"bytes (?:\*|(\d+)-\d+)/(\d+)", request.headers["Content-Range"])
        total = int(where[2])
        if where[1] and "result" not in session:
            first = int(where[1])
            is_last = first + len(request.body) == total
            if first > len(session["data"]) or not (is_last or len(request.body) % QUANTUM == 0):
                raise Refusal(400, "a chunk is out of place")
            chunk = request.body[::-1] if self.damages else request.body
            session["data"] = session["data"][:first] + chunk[: self.chunk_limit]
        stored = len(session["data"])
        if stored < total:
            return Reply(code=308, headers={"range": f"bytes=0-{stored - 1}"} if stored else {})
        if crc32c(session["data"]) != session["crc32c"]:
            raise Refusal(400, "the CRC32C does not match")
        if "result" not in session:
            session["result"] = self.create(session["key"], session["data"], session["query"])
        return Reply(session["result"])

    def rewrite(self, key, target, query):
        if query.get("rewriteToken") != "half+way":
            return {"done": False, "rewriteToken": "half+way"}
        return {"done": True, "resource": self.create(target, self.objects[key], query)}

    def handle(self, request):
        if request.path.startswith("/session/"):
            return self.take_chunk(self.sessions[int(request.path.split("/")[2])], request)
        self.tokens.check(request)
        route = r"(/\w+)?/storage/v1/b/([^/]+)/o(?:/([^/]+))?(?:/rewriteTo/b/([^/]+)/o/([^/]+))?"
        service, bucket, name, to_bucket, to_name = re.fullmatch(route, request.path).groups()
        if service == "/upload":
            return self.start_upload(bucket, request)
        if name is None:
            return Reply(self.list(bucket, request.query))
        key = f"{bucket}/{unquote(name)}"
        if service == "/download":
            return self.read(key, request)
        resource = self.resource(key)
        if to_name:
            return Reply(self.rewrite(key, f"{to_bucket}/{unquote(to_name)}", request.query))
        if request.method == "DELETE":
            self.require_delete()
            del self.objects[key], self.generations[key]
            return Reply(code=204)
        return Reply(resource)
