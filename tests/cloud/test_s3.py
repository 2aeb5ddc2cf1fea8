"""s3:// against a real MinIO, with faults on the way."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from cloud_helpers import SESSION, noise, send_pending, spool_capture, upload, uploaded
from dashboards import PLUGIN, fill_logdir, serving
from harness import BUILD, stepscope, stepscope_json
from native_jobs import running_job
from s3_server import Bucket, refusal
from standin import CUT_REPLY, DROP, LOSE_REPLY, Reply
from traces import event, plane

MIB = 1 << 20
PROFILES = "logs/plugins/profile/"
FOLDER = f"{PROFILES}{SESSION}/"
LARGE = "w 0 é+%&<=.xplane.pb"
FILES = {"capture.json": b"{}", LARGE: noise(17 * MIB + 5), "w1.xplane.pb": b""}
TRACE = plane("/host:CPU", {"main": [event("one", 0, 5), event("two", 5, 5)]})


def spool(bucket, files=FILES):
    return spool_capture(files, logdir=bucket.logdir)


def once(bucket, pattern, act):
    """`act` stands between the program and MinIO for the first request that matches."""
    due = [act]

    def intercept(request, send):
        is_due = due and re.search(pattern, request.line)
        return due.pop()(request, send) if is_due else send(request)

    bucket.intercept = intercept
    return due


def test_a_capture_goes_up_in_parts_comes_back_in_ranges_and_is_removed(
    bucket, board, vertex, storage
):
    bucket.put("logs/checkpoint", b"weights")
    spooled = spool(bucket)
    send_pending(bucket.logdir)
    assert bucket.below(FOLDER) == FILES and not spooled.exists()
    assert [len(part.body) for part in bucket.seen("partNumber")] == [8 * MIB, 8 * MIB, MIB + 5]
    upload(bucket.logdir, board)
    assert uploaded(vertex, storage) == {("profile", SESSION): FILES}
    stepscope("rm", bucket.logdir, "--yes")
    assert bucket.keys() == ["logs/checkpoint"]


def test_commands_read_a_bucket_as_they_read_a_folder(bucket):
    for path in Path(fill_logdir()).rglob("*.*"):
        bucket.put(str(path), path.read_bytes())
    runs = [
        [one["run"] for one in stepscope_json("ls", at)["captures"]]
        for at in ("logs", bucket.logdir)
    ]
    assert sorted(runs[0]) == sorted(runs[1]) and len(runs[0]) == 3
    for run in ("tf", "ddp"):
        local, remote = (stepscope_json("report", f"{at}/{run}") for at in ("logs", bucket.logdir))
        assert local["events"] > 0
        assert all(local[key] == remote[key] for key in ("hosts", "events", "steps", "verdict"))
    count = stepscope_json("query", f"{bucket.logdir}/ddp", "SELECT count(*) AS n FROM events")
    assert count["rows"] == [{"n": local["events"]}]
    stepscope("diff", "logs/ddp", f"{bucket.logdir}/ddp", "--fail-over", "1%")
    stepscope("summarize", "logs/ddp", "-o", f"s3://{bucket.name}/sums")
    assert stepscope_json("merge", f"s3://{bucket.name}/sums")["events"] == local["events"]
    with serving(bucket.logdir) as site:
        assert sorted(site.ask(f"{PLUGIN}runs")) == ["ddp", "jax/two", "tf/one"]


def test_a_job_keeps_its_captures_and_history_there(bucket):
    with running_job(2, logdir=bucket.logdir) as job:
        job.wait_for_steps(2)
        reply = job.capture("--steps", 3)
    assert reply["path"].startswith(f"{bucket.logdir}/plugins/profile/")
    send_pending(bucket.logdir)
    assert [row["count"] for row in stepscope_json("report", reply["path"])["steps"]] == [3, 3]
    other = f"s3://{bucket.name}/other"
    stepscope("run", "--logdir", other, "--", BUILD / "tests/trainer", 30, 5)
    assert stepscope_json("history", other)["steps"] == 30


@pytest.mark.parametrize(
    ("pattern", "faults"),
    [
        ("GET .*prefix", [429, 503, DROP, DROP, CUT_REPLY]),
        ("PUT .*capture.json", [500, LOSE_REPLY]),
        ("POST .*uploads", [503, DROP, DROP]),
        ("partNumber=2", [503, DROP, DROP, LOSE_REPLY]),
        ("POST .*uploadId", [503, LOSE_REPLY]),
    ],
)
def test_faults_are_retried(bucket, pattern, faults):
    spool(bucket)
    bucket.fail(pattern, *faults)
    send_pending(bucket.logdir)
    assert bucket.below(PROFILES) == {f"{SESSION}/{name}": data for name, data in FILES.items()}
    assert bucket.faults == [] and len(bucket.seen("partNumber=1")) == 1


def damage(request, send):
    request.body = b"!" + request.body[1:]
    return send(request)


@pytest.mark.parametrize(
    ("pattern", "act"),
    [
        ("partNumber=2", damage),
        ("POST .*uploadId", lambda *_: refusal(200, "InternalError")),
        ("PUT .*capture.json", lambda *_: refusal(409, "ConditionalRequestConflict")),
        ("PUT .*capture.json", lambda *_: refusal(400, "RequestTimeout")),
        ("PUT .*capture.json", lambda *_: refusal(501, "NotImplemented")),
    ],
    ids=["damaged", "failed_after_200", "conflict", "timeout", "no_conditions"],
)
def test_s3s_own_kinds_of_failure_are_got_over(bucket, pattern, act):
    spool(bucket)
    due = once(bucket, pattern, act)
    send_pending(bucket.logdir)
    assert bucket.below(FOLDER) == FILES and not due


def test_a_failed_upload_leaves_no_parts_and_keeps_the_capture(bucket):
    spooled = spool(bucket)
    bucket.fail("partNumber=2", 503)
    said = send_pending(bucket.logdir, status=1, env={"STEPSCOPE_RETRY_FOR": "0"}).stderr
    assert "HTTP 503" in said and f"kept in {spooled}" in said
    assert bucket.seen("partNumber=1") and bucket.unfinished_uploads(FOLDER + LARGE) == []
    send_pending(bucket.logdir)
    assert bucket.below(FOLDER) == FILES and len(bucket.seen("PUT .*capture.json")) == 1


def test_of_two_that_race_for_a_name_the_later_takes_the_next_second(bucket):
    def overtake(request, send):
        bucket.put(f"{FOLDER}capture.json", b"[]")
        return send(request)

    files = {"capture.json": b"{}", "w.xplane.pb": TRACE}
    spool(bucket, files)
    once(bucket, "PUT .*capture.json", overtake)
    assert "2026_01_02_03_04_06" in send_pending(bucket.logdir).stderr
    assert bucket.below(FOLDER) == {"capture.json": b"[]"}
    assert bucket.below(f"{PROFILES}2026_01_02_03_04_06/") == files


def test_what_another_tool_has_copied_there_is_not_sent_again(bucket):
    spool(bucket, {"w.xplane.pb": TRACE})
    bucket.put(f"{FOLDER}w.xplane.pb", TRACE)
    send_pending(bucket.logdir)
    assert not bucket.seen("PUT") and len(bucket.keys()) == 1


def test_a_list_of_several_pages_is_read_whole(bucket):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: bucket.put(f"logs/a/{n} +.txt", b""), range(1000)))
    bucket.put(f"{FOLDER}w.xplane.pb", TRACE)
    assert stepscope_json("report", bucket.logdir)["events"] == 2
    assert bucket.seen("continuation-token")


def test_an_object_is_downloaded_again_only_when_it_has_changed(bucket):
    def events_and_downloads():
        events = stepscope_json("report", f"s3://{bucket.name}/w.xplane.pb")["events"]
        return events, sum("If-Match" in request.headers for request in bucket.requests)

    bucket.put("w.xplane.pb", TRACE)
    assert [events_and_downloads(), events_and_downloads()] == [(2, 1), (2, 1)]
    bucket.put("w.xplane.pb", plane("/host:CPU", {"main": [event("one", 0, 5)]}))
    assert events_and_downloads() == (1, 2)


@pytest.mark.parametrize("fault", ["damaged", "replaced"])
def test_a_download_that_is_not_what_was_written_is_refused(bucket, fault):
    def intercept(request, send):
        if "If-Match" not in request.headers:
            return send(request)
        if fault == "replaced":
            bucket.put(f"{FOLDER}w.xplane.pb", TRACE.replace(b"one", b"uno"))
        reply = send(request)
        reply.body = reply.body.replace(b"one", b"uno")
        return reply

    spool(bucket, {"w.xplane.pb": TRACE})
    send_pending(bucket.logdir)
    bucket.intercept = intercept
    assert fault in stepscope("report", bucket.logdir, status=1).stderr


def test_a_bucket_in_another_region_is_found(bucket):
    spool(bucket, {"w.xplane.pb": TRACE})
    send_pending(bucket.logdir, env={"AWS_REGION": "ap-south-1"})
    assert bucket.below(FOLDER) == {"w.xplane.pb": TRACE}
    assert sum("ap-south-1" in each.headers["Authorization"] for each in bucket.requests) == 1


def test_a_key_for_one_folder_is_enough_and_a_refusal_names_what_it_lacks(bucket, minio):
    arn = f"arn:aws:s3:::{bucket.name}"
    inside = {"StringLike": {"s3:prefix": ["logs/*"]}}
    rights = [
        {"Action": ["s3:GetObject", "s3:PutObject"], "Resource": [f"{arn}/logs/*"]},
        {"Action": ["s3:ListBucket"], "Resource": [arn], "Condition": inside},
    ]
    policy = {"Version": "2012-10-17", "Statement": [{"Effect": "Allow"} | one for one in rights]}
    key = minio.temporary_key(Policy=json.dumps(policy))
    env = {
        "AWS_ACCESS_KEY_ID": key["AccessKeyId"],
        "AWS_SECRET_ACCESS_KEY": key["SecretAccessKey"],
        "AWS_SESSION_TOKEN": key["SessionToken"],
    }
    spool(bucket, {"w.xplane.pb": TRACE})
    send_pending(bucket.logdir, env=env)
    assert stepscope_json("report", bucket.logdir, env=env)["events"] == 2
    said = stepscope("rm", bucket.logdir, "--yes", env=env, status=1).stderr
    assert key["AccessKeyId"] in said and "needs s3:DeleteObject" in said
    assert key["SecretAccessKey"] not in said and key["SessionToken"] not in said


def test_tls_is_verified(bucket, minio, tls):
    with Bucket(minio, f"{bucket.name}-tls", tls) as secure:
        secure.put(f"{FOLDER}w.xplane.pb", TRACE)
        env = {"AWS_ENDPOINT_URL_S3": secure.url}
        assert "certificate" in stepscope("report", secure.logdir, env=env, status=1).stderr
        assert secure.requests == []
        env["AWS_CA_BUNDLE"] = "tls.pem"
        assert stepscope_json("report", secure.logdir, env=env)["events"] == 2


@pytest.mark.parametrize("has_key", [False, True], ids=["no_key", "no_answer"])
def test_a_bucket_that_cannot_be_written_costs_the_job_one_warning(has_key):
    env = {"STEPSCOPE_RETRY_FOR": "1h", "STEPSCOPE_RETRY_DELAY": "1s"}
    env |= {"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "secret"} if has_key else {}
    trainer = (BUILD / "tests/trainer", 30, 20)
    said = stepscope("run", "--logdir", "s3://bucket/logs", "--", *trainer, env=env).stderr
    assert len(said.splitlines()) == 1 and "history is not being saved" in said


ENDLESS = "<IsTruncated>true</IsTruncated><NextContinuationToken>a</NextContinuationToken>"


@pytest.mark.parametrize(
    ("page", "message"),
    [
        ("<html><body>Sign in</body></html>", "no list of S3's"),
        ("<ListBucketResult><Contents>", "no list of S3's"),
        (f"<ListBucketResult>{ENDLESS}</ListBucketResult>", "no next page"),
    ],
)
def test_a_wrong_list_is_not_taken_for_an_empty_one(bucket, page, message):
    bucket.intercept = lambda *_: Reply(page.encode())
    assert message in stepscope("ls", f"{bucket.logdir}/", status=1).stderr


@pytest.mark.parametrize(
    ("url", "env", "message"),
    [
        ("s3://absent/logs", {}, "NoSuchBucket"),
        ("s3://a?b/logs", {}, "a bucket's name"),
        ("s3://ready/logs", {"AWS_SECRET_ACCESS_KEY": "wrong"}, "SignatureDoesNotMatch"),
        ("s3://ready/logs", {"AWS_ENDPOINT_URL": "127.0.0.1:9"}, "must start with https://"),
        ("s3://ready/logs", {"AWS_REGION": "eu/west"}, "'eu/west' is no region"),
    ],
)
def test_a_mistake_is_named(bucket, url, env, message):
    done = stepscope("report", url, env=env, status=None)
    assert done.returncode in (1, 2) and message in done.stderr and url in done.stderr
