"""Credentials are taken in Google's order, renewed in time, and never shown."""

import json
from pathlib import Path

import pytest
from cloud_helpers import send_pending, spool_capture
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from google.auth import identity_pool
from google.auth.transport.requests import Request
from harness import stepscope
from storage_standin import Storage

KEY = rsa.generate_private_key(65537, 2048)
PEM = KEY.private_bytes(
    serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
).decode()
ACCOUNT = {
    "type": "service_account",
    "client_email": "trainer@example.test",
    "private_key": PEM,
    "private_key_id": "key-1",
    "project_id": "key-project",
}
USER = {
    "type": "authorized_user",
    "client_id": "id",
    "client_secret": "s&cret",
    "refresh_token": "1//refresh",
    "quota_project_id": "user-project",
}
EXTERNAL = {
    "type": "external_account",
    "audience": "//iam.googleapis.com/projects/42/locations/global/workloadIdentityPools/p",
    "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
    "credential_source": {"file": "subject"},
}
SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]
IMPERSONATION = "/v1/projects/-/serviceAccounts/runner@example.test:generateAccessToken"


def named_file(contents):
    Path("key.json").write_text(json.dumps(contents))
    return {"GOOGLE_APPLICATION_CREDENTIALS": "key.json"}


def list_boards(**options):
    done = stepscope("tensorboard", "list", **options)
    for secret in ("ya29", "s&cret", "1//refresh", "PRIVATE KEY"):
        assert secret not in done.stdout + done.stderr
    return done.stderr


def test_the_order_is_named_file_then_gcloud_then_metadata(vertex, tokens, monkeypatch):
    monkeypatch.setenv("CLOUDSDK_CONFIG", ".")
    assert "projects/machine-project/" in list_boards()
    tokens.requests.clear()

    Path("application_default_credentials.json").write_text(json.dumps(USER))
    assert "projects/chosen/" in list_boards(env={"CLOUDSDK_CORE_PROJECT": "chosen"})
    assert vertex.requests[-1].headers["x-goog-user-project"] == "user-project"

    tokens.public_key = KEY.public_key()
    tokens.fail("/token", 503, 429)
    assert "projects/key-project/" in list_boards(env=named_file(ACCOUNT))
    assert tokens.jwt == {
        "alg": "RS256",
        "typ": "JWT",
        "kid": "key-1",
        "iss": "trainer@example.test",
        "scope": "https://www.googleapis.com/auth/cloud-platform",
        "aud": "https://oauth2.googleapis.com/token",
        "iat": tokens.jwt["iat"],
        "exp": tokens.jwt["iat"] + 3600,
    }
    assert tokens.seen("computeMetadata") == []


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ({"type": "gdch_service_account"}, "type 'gdch_service_account' are not supported"),
        (EXTERNAL | {"credential_source": {"executable": {}}}, "only a file or a url"),
        (EXTERNAL | {"credential_source": {"file": "absent"}}, "credential_source: absent"),
        ({"type": "impersonated_service_account"}, "needs source_credentials"),
        ([], "not a JSON file of Google credentials"),
        (ACCOUNT | {"private_key": PEM[:200]}, "private_key is not an RSA key"),
        (ACCOUNT | {"client_email": None}, "client_email is missing"),
        (USER | {"refresh_token": "old"}, "invalid_grant: revoked"),
    ],
)
def test_bad_credentials_name_the_file_and_the_cause(vertex, contents, message):
    said = list_boards(status=1, env=named_file(contents) | {"GOOGLE_CLOUD_PROJECT": "p"})
    assert "key.json" in said and message in said


def test_project_region_and_quota_follow_googles_tools(vertex, monkeypatch):
    def location(**env):
        return list_boards(env=env).split()[-1]

    monkeypatch.setenv("CLOUDSDK_CONFIG", ".")
    Path("application_default_credentials.json").write_text(json.dumps(USER))
    assert "no project" in list_boards(status=1)
    Path("configurations").mkdir()
    for name in "default", "work":
        settings = f"[billing]\nproject = payer\n[core]\n# project = old\nproject = {name}\n"
        Path(f"configurations/config_{name}").write_text(settings)
    assert location() == "projects/default/locations/us-central1"
    Path("active_config").write_text("work\n")
    assert location(CLOUD_ML_REGION="b") == "projects/work/locations/b"
    assert "projects/default/" in location(CLOUDSDK_ACTIVE_CONFIG_NAME="default")
    env = {"GCLOUD_PROJECT": "old", "GOOGLE_CLOUD_REGION": "a", "CLOUD_ML_REGION": "b"}
    assert location(**env) == "projects/old/locations/a"
    assert "projects/new/" in location(**env, GOOGLE_CLOUD_PROJECT="new")
    location(GOOGLE_CLOUD_QUOTA_PROJECT="payer")
    assert vertex.requests[-1].headers["x-goog-user-project"] == "payer"


@pytest.mark.parametrize("kind", ["file", "url", "client", "impersonating"])
def test_an_external_account_asks_as_googles_library_does(vertex, tokens, monkeypatch, kind):
    monkeypatch.delenv("STEPSCOPE_OAUTH_ENDPOINT")
    monkeypatch.setenv("NO_PROXY", "*")
    Path("subject").write_text("a+b/c=")
    by_url = {
        "url": f"{tokens.url}/identity",
        "headers": {"X-Subject": "a+b/c="},
        "format": {"type": "json", "subject_token_field_name": "value"},
    }
    info = EXTERNAL | {"token_url": f"{tokens.url}/v1/token"}
    info |= {"credential_source": by_url} if kind == "url" else {}
    info |= {"client_id": "id", "client_secret": "s&cret"} if kind == "client" else {}
    identity_pool.Credentials.from_info(info, scopes=SCOPES).refresh(Request())
    if kind == "impersonating":
        info |= {"service_account_impersonation_url": tokens.url + IMPERSONATION}
    assert "projects/42/" in list_boards(env=named_file(info))
    theirs, ours, *rest = tokens.exchanges
    assert ours == theirs and ours["subject_token"] == "a+b/c="
    assert rest == ([{"scope": SCOPES, "lifetime": "3600s"}] if kind == "impersonating" else [])
    assert vertex.requests[-1].headers["Authorization"] == f"Bearer {tokens.issued[-1]}"


def test_a_workforce_user_refreshes_at_the_token_service(vertex, tokens):
    info = USER | {"type": "external_account_authorized_user"}
    list_boards(
        env=named_file(info | {"token_url": f"{tokens.url}/v1/token"}) | {"GCLOUD_PROJECT": "p"}
    )
    basic = "Basic aWQ6cyZjcmV0"
    assert tokens.exchanges == [
        {"grant_type": "refresh_token", "refresh_token": "1//refresh", "client": basic}
    ]


def test_impersonation_lasts_and_its_refusals_name_the_account(vertex, tokens):
    env = {"GOOGLE_CLOUD_PROJECT": "p"} | named_file(
        {
            "type": "impersonated_service_account",
            "source_credentials": USER,
            "service_account_impersonation_url": tokens.url + IMPERSONATION,
            "delegates": ["middle"],
        }
    )
    stepscope("tensorboard", "create", "a", env=env)
    assert tokens.exchanges == [{"scope": SCOPES, "lifetime": "3600s", "delegates": ["middle"]}]
    assert len(vertex.requests) > 1
    vertex.fail("GET", 403)
    assert "runner@example.test was refused" in list_boards(status=1, env=env)
    tokens.fail("generateAccessToken", 403)
    said = list_boards(status=1, env=env)
    assert "impersonating runner@example.test needs roles/iam.serviceAccountTokenCreator" in said


def test_a_key_pasted_into_the_variable_is_not_shown():
    env = {"GOOGLE_APPLICATION_CREDENTIALS": json.dumps(ACCOUNT), "GOOGLE_CLOUD_PROJECT": "p"}
    assert "must name a file" in list_boards(status=1, env=env)


def test_without_credentials_the_message_says_how_to_get_them():
    assert "gcloud auth" in list_boards(status=1, env={"GOOGLE_CLOUD_PROJECT": "p"})


def test_a_token_is_kept_until_it_nearly_expires(vertex, tokens):
    stepscope("tensorboard", "create", "a")
    assert len(tokens.issued) == 1 < len(vertex.requests)
    tokens.life_s = 200
    vertex.requests.clear()
    stepscope("tensorboard", "create", "b")
    assert len(tokens.issued) == 1 + len(vertex.requests)


def test_an_expired_token_is_renewed_twice_at_most(vertex, tokens):
    tokens.expired = {"ya29.secret-0", "ya29.secret-1"}
    list_boards()
    tokens.expired = {f"ya29.secret-{number}" for number in range(10)}
    said = list_boards(status=1)
    assert len(tokens.issued) == 6
    assert "machine@example.test was refused" in said and "roles/aiplatform.user" in said


def test_a_refusal_names_the_identity_and_the_role(storage, tokens):
    tokens.public_key = KEY.public_key()
    spool_capture({"w0.xplane.pb": b"x"})
    storage.fail("POST /upload", 403)
    said = send_pending(status=1, env=named_file(ACCOUNT)).stderr
    assert "trainer@example.test was refused; it needs roles/storage.objectCreator" in said


def test_tls_is_verified(storage, tokens, tls):
    spool_capture({"w0.xplane.pb": b"x"})
    with Storage(tokens, tls) as secure:
        env = {"STEPSCOPE_STORAGE_ENDPOINT": secure.url}
        assert "certificate" in send_pending(status=1, env=env).stderr
        assert secure.requests == []
        send_pending(env=env | {"SSL_CERT_FILE": "tls.pem"})
        assert list(secure.objects.values()) == [b"x"]
