"""Each of AWS's sources of a key, with MinIO as the judge of the signature."""

import re
from datetime import timedelta
from pathlib import Path

import pytest
from cloud_helpers import send_pending, spool_capture
from harness import stepscope
from s3_server import KEY_ID, REGION, SECRET, Issuer, refusal

ROLE = "role_arn = arn:aws:iam::123456789012:role/trainer"
OWN_KEY = f"aws_access_key_id = {KEY_ID}\naws_secret_access_key={SECRET}"


@pytest.fixture
def issuer(bucket, minio, monkeypatch):
    """No key is in the variables, and the two files are `config` and `credentials` here."""
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    monkeypatch.setenv("AWS_CONFIG_FILE", "config")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", "credentials")
    Path("token").write_text(f"{Issuer.PASSWORD}\n")
    with Issuer(minio) as server:
        monkeypatch.setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", server.url)
        yield server


def keys_used(bucket, env=None):
    """Sends a capture, and gives the ids that signed S3's requests."""
    spool_capture({"capture.json": b"{}"}, logdir=bucket.logdir)
    send_pending(bucket.logdir, env=env)
    assert list(bucket.below("logs/").values()) == [b"{}"]
    signed = [request.headers["Authorization"] for request in bucket.seen(bucket.name)]
    return list(dict.fromkeys(re.search("Credential=(.*?)/", each)[1] for each in signed))


def test_the_default_profile_is_in_the_home_folder(bucket, issuer, monkeypatch):
    monkeypatch.delenv("AWS_CONFIG_FILE")
    monkeypatch.delenv("AWS_SHARED_CREDENTIALS_FILE")
    Path(".aws").mkdir()
    Path(".aws/credentials").write_text(f"[other]\naws_access_key_id = no\n[default]\n{OWN_KEY}")
    assert keys_used(bucket, {"HOME": Path.cwd()}) == [KEY_ID]


def test_a_named_profile_gives_key_and_region(bucket, issuer, monkeypatch):
    monkeypatch.delenv("AWS_REGION")
    Path("config").write_text(
        f"[default]\nregion = no\n[profile w]\r\nregion = {REGION}\r\n{OWN_KEY}"
    )
    assert keys_used(bucket, {"AWS_PROFILE": "w"}) == [KEY_ID]
    assert all(f"/{REGION}/s3/" in each.headers["Authorization"] for each in bucket.requests)


def test_the_variables_win_over_a_profile(bucket, issuer):
    Path("credentials").write_text("[w]\naws_access_key_id = no\naws_secret_access_key = no")
    env = {"AWS_PROFILE": "w", "AWS_ACCESS_KEY_ID": KEY_ID, "AWS_SECRET_ACCESS_KEY": SECRET}
    assert keys_used(bucket, env) == [KEY_ID]


def test_a_profile_assumes_a_role_with_anothers_key(bucket, issuer):
    Path("config").write_text(f"[default]\n{ROLE}\nsource_profile = base")
    Path("credentials").write_text(f"[base]\n{OWN_KEY}")
    [used] = keys_used(bucket)
    assert used != KEY_ID and len(bucket.seen("POST /$")) == 1


@pytest.mark.parametrize("source", ["instance", "container", "pod", "web", "profile_with_web"])
def test_a_platforms_key_is_asked_for_once(bucket, issuer, source):
    container = {"AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{issuer.url}/container"}
    sts = {"AWS_ENDPOINT_URL_STS": issuer.url}
    env = {
        "instance": {"AWS_EC2_METADATA_DISABLED": "false"},
        "container": container | {"AWS_CONTAINER_AUTHORIZATION_TOKEN": Issuer.PASSWORD},
        "pod": container | {"AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": "token"},
        "web": sts | {"AWS_WEB_IDENTITY_TOKEN_FILE": "token", "AWS_ROLE_ARN": ROLE.split()[-1]},
        "profile_with_web": sts | {"AWS_PROFILE": "w"},
    }[source]
    Path("config").write_text(f"[profile w]\n{ROLE}\nweb_identity_token_file = token")
    issuer.fail("", 503)
    assert keys_used(bucket, env) == [key["AccessKeyId"] for key in issuer.issued]
    assert len(issuer.issued) == 1


@pytest.mark.parametrize("is_foreseen", [True, False])
def test_a_key_that_has_expired_is_renewed(bucket, issuer, is_foreseen):
    def refuse_the_first(request, send):
        is_first = issuer.issued[0]["AccessKeyId"] in request.headers["Authorization"]
        return refusal(400, "ExpiredToken") if is_first else send(request)

    if is_foreseen:
        issuer.life = timedelta(0)
    else:
        bucket.intercept = refuse_the_first
    used = keys_used(bucket, {"AWS_EC2_METADATA_DISABLED": "false"})
    assert len(used) == (len(bucket.requests) if is_foreseen else 2)


@pytest.mark.parametrize(
    ("config", "env", "message"),
    [
        ("", {}, "no AWS credentials: set AWS_ACCESS_KEY_ID"),
        ("", {"AWS_PROFILE": "absent"}, "profile 'absent' is in neither"),
        ("", {"AWS_ACCESS_KEY_ID": "id"}, "AWS_ACCESS_KEY_ID: the key lacks its secret"),
        ("", {"AWS_WEB_IDENTITY_TOKEN_FILE": "token"}, "needs AWS_ROLE_ARN"),
        (f"{ROLE}\nweb_identity_token_file = lost", {}, "lost: No such file"),
        ("sso_session = work", {}, "sso_session is not supported"),
        ("credential_process = touch ran", {}, "credential_process is not supported"),
        (f"{ROLE}\nsource_profile = default", {}, "circle"),
        (ROLE, {}, "role_arn needs a source_profile"),
    ],
)
def test_what_is_missing_is_named_and_nothing_is_asked(bucket, issuer, config, env, message):
    Path("config").write_text(f"[default]\n{config}")
    assert message in stepscope("ls", bucket.logdir, env=env, status=1).stderr
    assert bucket.requests == issuer.requests == [] and not Path("ran").exists()
