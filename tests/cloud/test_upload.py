"""Captures lie in a TensorBoard where Google's uploader would put them."""

import signal

from cloud_helpers import (
    SESSION,
    noise,
    send_pending,
    spool_capture,
    upload,
    uploaded,
    write_capture,
)
from harness import STEPSCOPE, background, stepscope, wait_until
from standin import LOSE_REPLY

FILES = {"capture.json": b"{}", "notes.txt": b"any suffix", "w0.xplane.pb": noise(5000)}


def in_a_job(board):
    return {
        "AIP_TENSORBOARD_RESOURCE_NAME": board,
        "AIP_TENSORBOARD_API_URI": "vertex.invalid",
        "CLOUD_ML_JOB_ID": "777",
    }


def test_every_run_is_uploaded_once(vertex, storage, board):
    for run in ("", "Train/a", "train-a"):
        write_capture(f"logs/{run}", FILES)
    vertex.fail("POST .*timeSeries", 503, LOSE_REPLY)
    done = upload("logs", board)
    page = f"{board.replace('/', '+')}+experiments+e"
    assert (
        done.stdout == f"https://us-central1.tensorboard.googleusercontent.com/experiment/{page}\n"
    )
    assert "[3/3] w0.xplane.pb" in done.stderr
    found = uploaded(vertex, storage)
    assert list(found.values()) == [FILES] * 3
    assert {("profile", SESSION), ("train-a", SESSION)} < set(found)

    write_capture("logs", {"late.xplane.pb": b"late"})
    storage.requests.clear()
    upload("logs", board)
    assert len(storage.seen("POST /upload")) == 1
    found["profile", SESSION]["late.xplane.pb"] = b"late"
    assert uploaded(vertex, storage) == found


def test_a_logdir_in_a_bucket_is_copied_by_the_server(vertex, storage, board):
    for name, data in FILES.items():
        storage.put(f"bucket/logs/plugins/profile/{SESSION}/{name}", data)
    storage.fail("rewriteToken", LOSE_REPLY)
    upload("gs://bucket/logs/", board)
    assert uploaded(vertex, storage) == {("profile", SESSION): FILES}
    assert storage.seen("/download|/upload") == []


def test_a_file_that_no_tensorboard_takes_is_left_out(vertex, storage, board):
    write_capture("logs", FILES)
    with open(f"logs/plugins/profile/{SESSION}/w1.xplane.pb", "wb") as sparse:
        sparse.truncate(11 << 30)
    assert "w1.xplane.pb is left out" in upload("logs", board).stderr
    assert uploaded(vertex, storage) == {("profile", SESSION): FILES}


def test_one_refused_capture_gives_a_partial_result(vertex, storage, board):
    write_capture("logs", FILES)
    write_capture("logs", FILES, "2026_01_02_03_04_06")
    storage.fail("POST /upload", 403)
    assert f"{SESSION} is not uploaded" in upload("logs", board, status=3).stderr
    assert list(uploaded(vertex, storage)) == [("profile", "2026_01_02_03_04_06")]


def test_follow_takes_up_new_captures(vertex, storage, board):
    command = [STEPSCOPE, "upload", "logs", "--follow", "--interval", "20ms"]
    storage.may_delete = True
    with background(command, in_a_job(board)) as follower:
        wait_until(lambda: vertex.named("experiments"), "the experiment")
        vertex.fail("POST .*:write", 403)
        write_capture("logs", FILES)
        wait_until(lambda: uploaded(vertex, storage) == {("profile", SESSION): FILES}, "the upload")
        follower.send_signal(signal.SIGINT)
        assert follower.wait() == 0


def test_a_job_keeps_a_capture_until_the_tensorboard_has_it(vertex, storage, board):
    spooled = spool_capture(FILES)
    vertex.fail("POST .*:write", 403)
    said = send_pending(status=1, env=in_a_job(board)).stderr
    assert "it is in gs://bucket/logs, but not in the TensorBoard" in said
    assert spooled.exists()
    send_pending(env=in_a_job(board))
    assert uploaded(vertex, storage) == {("profile", SESSION): FILES}
    assert [each.name for each in vertex.named("experiments")] == [f"{board}/experiments/777"]
    assert len(storage.seen("POST /upload")) == 2 * len(FILES)
    assert not spooled.exists()


def test_a_job_with_a_local_logdir_uploads_each_capture_once(vertex, storage, board):
    folder = write_capture("logs", FILES)
    send_pending("logs", env=in_a_job(board))
    assert uploaded(vertex, storage) == {("profile", SESSION): FILES}
    vertex.requests.clear()
    send_pending("logs", env=in_a_job(board))
    assert vertex.requests == [] and folder.exists()


def test_what_cannot_be_uploaded_is_said(vertex, board):
    stepscope("upload", "logs", status=2)
    assert "logs: No such file" in upload("logs", board, status=1).stderr
    assert "no capture" in upload(".", board, status=1).stderr
    vertex.resources[board].blob_storage_path_prefix = ""
    assert "obsolete" in upload(".", board, status=1).stderr


def test_a_bucket_that_may_only_be_written_takes_a_repeated_upload(vertex, storage, board):
    write_capture("logs", FILES)
    storage.may_delete = True
    storage.fail("GET /storage/v1/b/tenant", *[403] * 2 * len(FILES))
    upload("logs", board)
    upload("logs", board)
    assert uploaded(vertex, storage) == {("profile", SESSION): FILES}
