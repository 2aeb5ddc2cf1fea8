"""Captures reach a bucket whole and once, whatever goes wrong on the way."""

import os
import pty
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from cloud_helpers import SESSION, noise, send_pending, spool_capture, upload, write_capture
from harness import stepscope
from standin import CUT_REPLY, DROP, LOSE_REPLY
from traces import event, plane

MIB = 1 << 20
PROFILES = "bucket/logs/plugins/profile/"
FILES = {"capture.json": b"{}", "w 0 é+%.xplane.pb": noise(9 * MIB + 5), "w1.xplane.pb": b""}


def in_session(files, session=SESSION):
    return {f"{session}/{name}": data for name, data in files.items()}


def test_an_emulator_by_others_takes_returns_and_removes_a_capture(emulator, board):
    # The emulator crashes on an empty upload.
    files = {name: data for name, data in FILES.items() if data}
    spooled = spool_capture(files)
    send_pending()
    assert emulator.below(PROFILES) == in_session(files)
    assert not spooled.exists()
    Path("gcs/tenant").mkdir(parents=True)
    upload("gs://bucket/logs", board, env={"STEPSCOPE_GCS_MOUNT": "gcs"})
    assert {each.name: each.read_bytes() for each in Path("gcs").rglob("*.*")} == files
    stepscope("rm", "gs://bucket/logs", SESSION, "--yes")
    assert emulator.below(PROFILES) == {}


@pytest.mark.parametrize(
    ("pattern", "faults"),
    [
        ("GET .*prefix", [429, 503, DROP, DROP, CUT_REPLY]),
        ("POST /upload", [503, DROP, DROP]),
        ("uploadType=media", [LOSE_REPLY]),
        ("PUT /session/1", [503, DROP, DROP, None, LOSE_REPLY, 429, None, LOSE_REPLY]),
        ("PUT /session/1", [None, 410]),
    ],
)
def test_faults_are_retried(storage, pattern, faults):
    spool_capture(FILES)
    storage.fail(pattern, *faults)
    send_pending()
    assert storage.below(PROFILES) == in_session(FILES)
    assert storage.faults == []


def test_a_partly_stored_chunk_is_sent_from_where_it_stopped(storage):
    spool_capture(FILES)
    storage.chunk_limit = 4 * MIB
    send_pending()
    assert storage.below(PROFILES) == in_session(FILES)
    starts = [each.headers["Content-Range"].split("-")[0] for each in storage.seen("/session/1")]
    assert starts == ["bytes 0", f"bytes {4 * MIB}", f"bytes {8 * MIB}"]


@pytest.mark.parametrize(
    ("setting", "value", "message"), [("damages", True, "CRC32C"), ("chunk_limit", 0, "stuck")]
)
def test_a_failed_upload_keeps_the_capture(storage, setting, value, message):
    spooled = spool_capture(FILES)
    setattr(storage, setting, value)
    said = send_pending(status=1, env={"STEPSCOPE_RETRY_FOR": "50ms"}).stderr
    assert message in said and f"kept in {spooled}" in said
    assert storage.objects == {}
    setattr(storage, setting, None)
    send_pending()
    assert storage.below(PROFILES) == in_session(FILES)


def test_an_outage_halfway_is_taken_up_without_writing_anything_twice(storage):
    spool_capture(FILES)
    storage.fail("POST /upload", None, 503)
    send_pending(status=1, env={"STEPSCOPE_RETRY_FOR": "0"})
    assert list(storage.below(PROFILES)) == [f"{SESSION}/capture.json"]
    send_pending()
    assert storage.below(PROFILES) == in_session(FILES)
    assert len(storage.seen("POST .*capture.json")) == 1


def test_another_capture_of_the_same_second_is_left_alone(storage):
    others = {
        "2026_12_31_23_59_59/tf.xplane.pb": b"theirs",
        "2027_01_01_00_00_00/capture.json": b"[]",
    }
    for name, data in others.items():
        storage.put(PROFILES + name, data)
    spool_capture(FILES, "2026_12_31_23_59_59")
    assert "2027_01_01_00_00_01" in send_pending().stderr
    assert storage.below(PROFILES) == others | in_session(FILES, "2027_01_01_00_00_01")


def test_several_senders_at_once_send_each_file_once(storage):
    spool_capture(FILES)
    with ThreadPoolExecutor() as pool:
        list(pool.map(send_pending, ["gs://bucket/logs", "gs://bucket/logs/"] * 2))
    assert storage.below(PROFILES) == in_session(FILES)
    assert len(storage.seen("POST /upload")) == len(FILES)


def test_a_mounted_bucket_needs_no_network(storage, tokens):
    Path("gcs/bucket").mkdir(parents=True)
    spool_capture(FILES)
    send_pending()
    folder = Path("gcs", PROFILES, SESSION)
    assert {each.name: each.read_bytes() for each in folder.iterdir()} == FILES
    stepscope("rm", "gs://bucket/logs", "--yes")
    assert not folder.exists()
    assert storage.requests == tokens.requests == []


def test_downloads_are_ranged_checked_and_cached(storage, board):
    """With only the TensorBoard's bucket mounted, an upload has to fetch its files."""
    Path("gcs/tenant").mkdir(parents=True)
    key = f"{PROFILES}{SESSION}/w0.xplane.pb"
    storage.put(key, noise(17 * MIB))
    storage.damages = True
    assert "damaged in transit" in upload("gs://bucket/logs", board, status=1).stderr
    storage.damages = False

    def downloads(*faults):
        storage.requests.clear()
        storage.fail("GET /download", *faults)
        upload("gs://bucket/logs", board)
        [blob] = Path("gcs/tenant").rglob("*.pb")
        assert blob.read_bytes() == storage.objects[key]
        return [each.headers["Range"] for each in storage.seen("GET /download")]

    last = f"bytes={16 * MIB}-{17 * MIB - 1}"
    assert downloads(None, CUT_REPLY) == [f"bytes=0-{16 * MIB - 1}", last, last]
    assert downloads() == []
    storage.put(key, b"changed")
    assert downloads() == ["bytes=0-6"]
    assert len(list(Path(os.environ["STEPSCOPE_CACHE_DIR"]).rglob("*.pb"))) == 1


def test_downloads_count_towards_the_size_of_the_cache(storage):
    for number in range(3):
        data = plane("/host:CPU", {"main": [event("op", 0, 1, padding=noise(MIB))]})
        storage.put(f"{PROFILES}run{number}/w0.xplane.pb", data)
    for number in (0, 1, 0, 2):
        path = f"gs://{PROFILES}run{number}"
        stepscope("report", path, "--tool", "call_tree", env={"STEPSCOPE_CACHE_MB": 3})
    kept = Path(os.environ["STEPSCOPE_CACHE_DIR"]).rglob("*.pb")
    assert len(list(kept)) == 2 and len(storage.seen("GET /download")) == 3


def test_rm_pages_through_a_bucket_and_spares_what_is_no_capture(storage):
    spared = {
        "bucket/logs/train/": b"",
        "bucket/logs/model.json": b'{"layers": 3}',
        "bucket/logs/empty.json": b"",
        "bucket/logs2/plugins/profile/old/w0.xplane.pb": b"x",
        f"{PROFILES}2200_01_01_00_00_00/w0.xplane.pb": b"newest",
    }
    removed = {
        f"{PROFILES}{SESSION}/": b"",
        f"{PROFILES}{SESSION}/w0.xplane.pb": b"x",
        f"bucket/logs/train/plugins/profile/{SESSION}/w0.xplane.pb": b"x",
        "bucket/logs/rank0.json": b'{"traceEvents": []}',
    }
    for key, data in (spared | removed).items():
        storage.put(key, data)
    said = stepscope("rm", "gs://bucket/logs", "--yes", status=1).stderr
    assert "machine@example.test was refused; it needs roles/storage.objectUser" in said
    storage.may_delete = True
    stepscope("rm", "gs://bucket/logs", "--keep", 1, "--yes")
    assert storage.objects == spared
    assert "no such object" in stepscope("rm", "gs://bucket/log", "--yes", status=1).stderr
    assert "bucket's name" in stepscope("rm", "gs://", "--yes", status=1).stderr


def test_rm_asks_first():
    folder = write_capture("logs", {"w0.xplane.pb": b"x"})
    assert "--yes" in stepscope("rm", "logs", status=1, input="y\n").stderr
    assert SESSION in stepscope("rm", "logs", "--dry-run", "--yes").stderr
    stepscope("rm", "logs", SESSION, "../elsewhere", "--yes", status=1)
    keyboard, terminal = pty.openpty()
    for answer, status in ((b"\n", 1), (b"y\n", 0)):
        assert folder.exists()
        os.write(keyboard, answer)
        stepscope("rm", "logs", stdin=terminal, status=status)
    os.close(keyboard)
    os.close(terminal)
    assert not folder.exists()


def test_a_capture_that_release_0_1_left_pending_is_sent(storage):
    files = {"w0.xplane.pb": b"x"}
    write_capture(Path(os.environ["STEPSCOPE_CACHE_DIR"], "spool/6059ada308499593"), files)
    send_pending()
    assert storage.below(PROFILES) == in_session(files)
