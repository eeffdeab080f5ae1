import json
import logging
import shutil
import signal
import ssl
import subprocess
import sys
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor

import av
import numpy as np
import pytest

from skyspeck import Connection, SkyspeckError, track_video
from skyspeck.media import live, streams
from skyspeck.media.footage import Footage
from skyspeck.media.video import VideoWriter, read_frames

KINDS = ["rtsp", "ts", "mjpeg"]
SECRETS = ["s3cr", "t0k3n", "admin"]


def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def read_lines(path):
    text = path.read_text() if path.exists() else ""
    return [json.loads(line) for line in text.split("\n")[:-1]]


def leaks(folder, *texts):
    stored = [path.read_bytes().decode("latin-1") for path in folder.rglob("*") if path.is_file()]
    everything = "".join([*stored, *map(str, folder.rglob("*")), *texts])
    return [secret for secret in SECRETS if secret in everything]


@pytest.fixture
def loud_ffmpeg(caplog):
    caplog.set_level(logging.DEBUG, "libav")
    av.logging.set_level(av.logging.DEBUG)
    yield
    av.logging.set_level(None)


@pytest.mark.parametrize("kind", KINDS)
def test_a_stream_that_stalls_closes_and_returns(kind, camera, spots, tmp_path, caplog):
    server, stop, events = camera(kind), threading.Event(), []

    def happened(name, count):
        until(lambda: job.done() or sum(each["event"] == name for each in events) >= count)

    with ThreadPoolExecutor(1) as pool:
        options = {"connection": Connection(timeout=0.6), "on_event": events.append, "stop": stop}
        job = pool.submit(track_video, server.url, spots(), tmp_path, **options)
        try:
            happened("confirmed", 1)
            server.stalled, before = True, len(server.connections)
            until(lambda: len(server.connections) > before)
            server.stalled = False
            happened("gap_ended", 1)
            server.stop()
            happened("gap_started", 2)
            time.sleep(0.4)
            server.start()
            happened("gap_ended", 2)
            done = len(read_lines(tmp_path / "detections.jsonl"))
            until(lambda: len(read_lines(tmp_path / "detections.jsonl")) > done + 2)
        finally:
            stop.set()
    run = job.result()

    assert run.live and run.stopped and not run.errors
    assert run.gaps[0].cause in ("timed out", "no frames arrive") and run.gaps[0].seconds > 0.6
    assert read_lines(run.events) == events and all("clock" in each for each in events)
    assert {each["source"] for each in events} == {server.name}
    times = [line["time"] for line in read_lines(run.detections)]
    assert times[0] == 0 and (np.diff(times) > 0).all() and (np.diff(times) > 0.4).sum() >= 2
    assert [frame.time for frame in read_frames(run.video)] == pytest.approx(times, abs=1e-3)
    assert "gap" in caplog.text and not leaks(tmp_path, caplog.text, json.dumps(run.to_json()))


@pytest.mark.parametrize("kind", KINDS)
def test_a_slow_consumer_gets_the_newest_frame(kind, camera):
    server, seen = camera(kind), []
    with Footage(server.url, None, lambda: len(seen) == 4) as footage:
        for frame in footage.frames():
            seen.append((frame.index, frame.time, server.number(frame.pixels), server.now()))
            time.sleep(0.3)
    indices, times, numbers, now = np.transpose(seen)
    # A queue would be over twenty frames behind by the end.
    assert (now - numbers)[1:].min() <= 4
    assert indices[0] == 0 and indices[-1] > 10
    assert np.diff(times[1:]) == pytest.approx(np.diff(numbers[1:]) / 25, abs=0.15)


def test_a_decoder_that_falls_behind_skips_to_a_key_frame(camera, monkeypatch):
    take = live.LiveSource._next_packet
    monkeypatch.setattr(live.LiveSource, "_next_packet", lambda self: time.sleep(0.2) or take(self))
    server = camera("rtsp")
    with Footage(server.url, None, lambda: False) as footage:
        seen = [(each.index, server.number(each.pixels)) for each in footage.frames(duration=1.6)]
    assert seen[-1][1] - seen[0][1] > 2 * len(seen) and seen[-1][0] > 2 * len(seen)


def test_waits_between_attempts_double_up_to_a_limit(camera, monkeypatch):
    server, waits = camera("ts"), []
    with Footage(server.url, None, lambda: False) as footage:
        next(footage.frames())
        monkeypatch.setattr(footage.live._closed, "wait", waits.append)
        server.stop()
        until(lambda: len(waits) > 7)
    assert waits[:7] == [0.25, 0.5, 1, 2, 4, 8, 8]


def test_a_duration_ends_a_run_also_within_a_gap(camera, spots, tmp_path):
    server = camera("mjpeg")
    run = track_video(server.url, spots(), tmp_path, duration=2, on_event=lambda _: server.stop())
    assert not run.stopped and run.counts == {"drone": 1}
    kinds = [each["event"] for each in read_lines(run.events)]
    assert sorted(kinds) == ["confirmed", "ended", "gap_ended", "gap_started"]
    assert run.gaps[0].time + run.gaps[0].seconds >= 1.9


@pytest.mark.parametrize("kind", KINDS[:2])
def test_no_failure_gives_a_credential_away(kind, camera, spots, tmp_path, caplog, loud_ffmpeg):
    server = camera(kind)

    def failure(url):
        with pytest.raises(SkyspeckError) as caught:
            track_video(url, spots(), tmp_path / "out", connection=Connection(timeout=0.3))
        assert caught.value.__context__ is None or "FFmpeg" not in repr(caught.value.__context__)
        return "".join(traceback.format_exception(caught.value.with_traceback(None)))

    track_video(server.url, spots(), tmp_path / "good", duration=0.1)
    said = [failure(server.url.replace("%2Fpw", "wrong"))]
    server.stop()
    said += [failure(server.url), failure(server.url.replace("%2F", "/"))]
    said += [failure(server.url.replace("://", ":/")), failure(server.url.partition("//")[2])]
    causes = ["password", "refused", "%2F", "must begin with", "must begin with"]
    assert [cause in text for cause, text in zip(causes, said, strict=True)] == [True] * 5
    assert not (tmp_path / "out").exists() and not leaks(tmp_path, caplog.text, *said)


def test_other_commands_and_slips_do_not_print_an_address(cli, tmp_path):
    url = "rtsp://admin:s3cret@127.0.0.1/live"
    for done in (cli("detect", url), cli("track", "a.mp4", url)):
        assert done.code and not leaks(tmp_path, done.out, done.err)


def test_a_server_that_never_answers_times_out(web, spots, tmp_path):
    web.files["/live"] = lambda: time.sleep(2) or b""
    with pytest.raises(SkyspeckError, match=r"/live: cannot be opened \(timed out\)"):
        track_video(f"{web.url}/live", spots(), tmp_path, connection=Connection(timeout=0.1))


def test_a_file_on_a_server_is_read_whole_and_once(web, spots, scene, tmp_path):
    with VideoWriter(tmp_path / "a.mp4") as video:
        for step in range(40):
            video.write(scene((20 + step, 30)), step / 10)
    web.files["/a.mp4"] = (tmp_path / "a.mp4").read_bytes()
    run = track_video(f"{web.url}/a.mp4?token=t0k3n", spots(), tmp_path / "out")
    assert (run.live, run.frames, run.counts, run.errors) == (False, 40, {"drone": 1}, [])
    assert not leaks(run.folder)


def test_hls_segments_are_played_out_frame_by_frame(web, scene, tmp_path):
    with av.open(str(tmp_path / "a.ts"), "w") as container:
        stream = container.add_stream("libx264", 10, width=160, height=96)
        for step in range(30):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(scene((9 + step, 9)))))
        container.mux(stream.encode())
    web.files["/a.ts"] = (tmp_path / "a.ts").read_bytes()
    playlist = "#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXT-X-MEDIA-SEQUENCE:0\n#EXTINF:3,\na.ts\n"
    web.files["/live.m3u8"] = playlist.encode()
    with Footage(f"{web.url}/live.m3u8", None, lambda: False) as footage:
        indices = [frame.index for frame in footage.frames(duration=0.8)]
    assert len(indices) >= 4 and indices[-1] < 15


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
@pytest.mark.parametrize("kind", KINDS[:2])
def test_a_certificate_is_verified(kind, camera, tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "cert.pem"
    make = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=cam -addext".split()  # noqa: SIM905
    files = ["-keyout", key, "-out", certificate]
    subprocess.run([*make, "subjectAltName=IP:127.0.0.1", *files], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    server = camera(kind, tls)

    def first_frame(**settings):
        with Footage(server.url, Connection(**settings), lambda: False) as footage:
            return next(footage.frames()).index

    with pytest.raises(SkyspeckError, match="certificate"):
        first_frame()
    assert first_frame(any_certificate=True) == 0
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    assert first_frame() == 0


def test_a_webcam_is_opened_by_its_number(spots, tmp_path, monkeypatch):
    asked, really_open = [], av.open

    def open_test_pattern(target, *args, format=None, **options):
        if format:
            asked.append((format, target, options["container_options"]["video_size"]))
            return really_open("testsrc=size=160x96:rate=25,realtime", format="lavfi")
        return really_open(target, *args, **options)

    monkeypatch.setattr(av, "open", open_test_pattern)
    monkeypatch.setattr(streams, "sys", type("Linux", (), {"platform": "linux"}))
    run = track_video(
        1, spots(), tmp_path, duration=0.4, connection=Connection(webcam_size="160x96")
    )
    assert asked == [("v4l2", "/dev/video1", "160x96")]
    assert (run.source, run.live) == ("webcam 1", True) and run.frames > 1


@pytest.mark.parametrize(
    ("number", "stalled"),
    [(signal.SIGTERM, True), pytest.param(signal.SIGKILL, False, marks=pytest.mark.slow)],
)
def test_the_program_stopped_from_outside(number, stalled, camera, tmp_path):
    server = camera("rtsp")
    command = [sys.executable, "-m", "skyspeck", "track", server.url, "--model", "sky"]
    options = ["--size", "160", "--timeout", "600", "--out", tmp_path]
    video = tmp_path / "pictures/stream.mp4"
    with subprocess.Popen([*command, *options], stdout=-1, stderr=-2, text=True) as program:
        try:
            until(lambda: video.exists() and (stalled or b"mdat" in video.read_bytes()), 120)
            server.stalled = stalled
            program.send_signal(number)
            said = program.communicate(timeout=60)[0]
        finally:
            program.kill()
    frames = len(read_lines(tmp_path / "detections.jsonl"))
    assert not leaks(tmp_path, said)
    if number == signal.SIGKILL:
        assert 0 < len(list(read_frames(video))) <= frames
    else:
        assert program.returncode == 0, said
        assert len(list(read_frames(video))) == frames and (tmp_path / "report.html").exists()
