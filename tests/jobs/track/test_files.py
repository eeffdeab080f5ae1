import csv
import json
import signal
import socket
import threading
from pathlib import Path

import av
import numpy as np
import pytest

from skyspeck import SkyspeckError, track_video
from skyspeck.geo import Overrides
from skyspeck.media.images import read_image
from skyspeck.media.video import VideoWriter, read_frames
from skyspeck.video import webhook

FRAMES, RATE = 40, 10


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch, spots):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("skyspeck.infer.detector.Detector", lambda *args, **options: spots())
    monkeypatch.setattr(webhook, "CLOSING_WAIT", 0.3)


@pytest.fixture
def clip(tmp_path, scene):
    """A drone flies right all through. A bird flies left for the first second."""
    with VideoWriter(path := tmp_path / "天空 é#1.mp4") as video:
        for step in range(FRAMES):
            bird = (130 - 3 * step, 70) if step < RATE else None
            video.write(scene((10 + 3 * step, 20), bird), step / RATE)
    return path


def lines(path):
    return list(map(json.loads, path.read_bytes().splitlines()))


def table(path):
    return list(csv.reader(path.read_text("utf-8-sig").splitlines()))[1:]


def duration(path):
    with av.open(f"file:{path}") as container:
        return container.duration / av.time_base


def assert_whole(folder):
    """Every file is valid, and they agree. Returns the number of frames."""
    frames = lines(folder / "detections.jsonl")
    assert len(list(read_frames(next(folder.glob("pictures/*.mp4"))))) == len(frames)
    kinds = [each["event"] for each in lines(folder / "events.jsonl")]
    assert kinds.count("confirmed") == kinds.count("ended") == len(table(folder / "tracks.csv")) > 0
    assert table(folder / "counts.csv") and (folder / "report.html").read_text().endswith("</html>")
    return len(frames)


def test_a_clip_gives_tracks_events_and_a_video(cli, clip, tmp_path):
    done = cli("track", clip, "--out", "out", "--format", "mot,csv", "--json")
    out = tmp_path / "out"
    assert done.code == 0 and json.loads(done.out)["counts"] == {"drone": 1, "bird": 1}
    assert assert_whole(out) == FRAMES
    assert duration(out / "pictures" / clip.name) == pytest.approx(duration(clip), abs=1e-3)

    events = lines(out / "events.jsonl")
    ended = [each for each in events if each["event"] == "ended"]
    assert [(each["label"], each["last_time"]) for each in ended] == [("bird", 0.9), ("drone", 3.9)]
    for event in events:
        assert event["confidence"] == pytest.approx(0.88, abs=0.01)
        centre = read_image(out / event["snapshot"])[96, 96]
        assert centre.argmax() == ["drone", "bird"].index(event["label"]) and centre.max() > 180

    frames = lines(out / "detections.jsonl")
    [last] = frames[-1]["detections"]
    assert last["track"] == ended[1]["track"] and last["box"] == ended[1]["box"]
    assert last["box"] == pytest.approx([127, 20, 135, 28], abs=1.5)
    mot = np.loadtxt(out / "mot" / f"{clip.stem}.txt", delimiter=",")
    assert len(mot) == sum(len(each["detections"]) for each in frames)
    expected = [FRAMES, last["track"], *last["box"][:2], 8, 8, 0.88, -1, -1, -1]
    assert mot[-1] == pytest.approx(expected, abs=1.5) and mot[-1, 0] == FRAMES
    assert table(out / "detections.csv")[-1][11] == str(last["track"])


def test_counts_and_crossings_keep_text_as_text(clip, spots):
    shapes = {"lines": ["=gate=80,0,80,96"], "zones": [(100, 0, 115, 96)]}
    run = track_video(clip, spots(("=1+1", "007")), **shapes, pictures=False)
    counts = {tuple(row[:3]): int(row[3]) for row in table(run.folder / "counts.csv")}
    assert {key for key, count in counts.items() if count == 1} == {
        *(("anywhere", "seen", label) for label in ("'=1+1", "'007")),
        ("'=gate", "right", "'=1+1"),
        *(("zone 1", way, "'=1+1") for way in ("seen", "in", "out")),
        *(("zone 1", way, "'007") for way in ("seen", "in")),
    }
    [gate] = [row for row in table(run.folder / "crossings.csv") if row[4] == "'=gate"]
    assert float(gate[0]) == pytest.approx(2.25, abs=0.11)
    assert {path.suffix for path in run.folder.rglob("*")} == {".jsonl", ".csv"}
    assert {each["snapshot"] for each in lines(run.events)} == {None}


def test_classes_and_masks_limit_events(clip, spots):
    run = track_video(clip, spots(), event_classes="Drone", masks=["0,0,60,40"], video=False)
    confirmed, ended = lines(run.events)
    assert confirmed["label"] == "drone" and confirmed["time"] == ended["first_time"] == 1.6
    assert run.counts == {"drone": 1, "bird": 1} and run.report and not run.video
    found = [each for line in lines(run.detections) for each in line["detections"]]
    assert min(each["box"][2] for each in found) > 60
    assert track_video(clip, spots(), masks=["0,0,160,40"]).counts == {"bird": 1}


def test_telemetry_gives_positions_and_a_map(clip, spots):
    cue = "[latitude: 50.0] [longitude: 8.0] [rel_alt: 100.0 abs_alt: 300.0]"
    clip.with_suffix(".SRT").write_text(f"1\n00:00:00,000 --> 00:00:05,000\n{cue}\n")
    run = track_video(clip, spots(), camera=Overrides(fov=90, yaw=0, pitch=-90), pictures=False)
    last = lines(run.detections)[-1]
    # A pixel is 1.25 m. The drone ends 51 px right of the centre, and 24 px above it.
    place = pytest.approx((50 + 30 / 111_229, 8 + 63.75 / 71_696), abs=3e-5)
    assert last["camera"]["lat"] == 50
    for each in (last["detections"][0], lines(run.events)[-1]):
        assert (each["lat"], each["lon"]) == place
    drone = json.loads(run.geojson.read_text())["features"][-1]
    assert drone["properties"]["label"] == "drone"
    assert tuple(drone["geometry"]["coordinates"][-1][::-1]) == place


def test_rotation_odd_sizes_and_uneven_times_are_kept(spots, scene, tmp_path):
    times = [0, 0.04, 0.08, 0.3, 0.34, 0.38, 0.42]
    with av.open("turned.mov", "w") as container:
        stream = container.add_stream("png", 100, width=161, height=97, pix_fmt="rgb24")
        stream.set_display_rotation(90)
        for time in times:
            frame = av.VideoFrame.from_ndarray(scene((20, 10), size=(161, 97)))
            frame.pts = round(time * 100)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    run = track_video("turned.mov", spots())
    last = lines(run.detections)[-1]
    assert (last["width"], last["height"]) == (97, 161)
    assert last["detections"][0]["box"] == pytest.approx([10, 133, 18, 141], abs=0.5)
    shown = list(read_frames(run.video))
    assert [frame.time for frame in shown] == times and shown[0].pixels.shape == (162, 98, 3)


def test_the_frame_size_may_change_part_of_the_way(spots, scene, tmp_path):
    for size in (160, 96), (192, 128):
        with Path("joined.ts").open("ab") as file, av.open(file, "w", "mpegts") as container:
            stream = container.add_stream("libx264", RATE, width=size[0], height=size[1])
            for step in range(12):
                frame = av.VideoFrame.from_ndarray(scene((20 + step, 10), size=size))
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
    run = track_video("joined.ts", spots(), lines=["170,0,100,128"])
    assert assert_whole(run.folder) == 24 and lines(run.detections)[-1]["width"] == 192


@pytest.mark.parametrize("fault", ["cut", "damaged"])
def test_a_broken_file_leaves_whole_results(fault, cli, clip, tmp_path):
    with av.open(f"file:{clip}") as container:
        packet = list(container.demux())[25]
    content = clip.read_bytes()
    rest = b"\xff" * packet.size + content[packet.pos + packet.size :]
    clip.write_bytes(content[: packet.pos] + (rest if fault == "damaged" else b""))
    done = cli("track", clip, "--out", "out")
    assert done.code == 1 and clip.name in done.err and done.err.count("\n") == 1
    assert assert_whole(tmp_path / "out") == (25 if fault == "cut" else FRAMES - 1)


@pytest.fixture
def interrupt(monkeypatch):
    """Call a function as the twentieth frame is read."""
    from skyspeck.media import footage

    def frames(*args):
        for frame in read(*args):
            if frame.index == 20:
                actions.pop()()
            yield frame

    read, actions = footage.recorded_frames, []
    monkeypatch.setattr(footage, "recorded_frames", frames)
    return actions.append


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_whole_results(number, cli, clip, tmp_path, interrupt):
    before = signal.getsignal(number)
    interrupt(lambda: signal.raise_signal(number) or threading.Event().wait(0.1))
    assert cli("track", clip, "--out", "out").code == 128 + number
    assert 20 <= assert_whole(tmp_path / "out") < FRAMES and signal.getsignal(number) == before


def test_ctrl_c_reaches_a_program_once_the_files_are_whole(clip, spots, tmp_path, interrupt):
    interrupt(lambda: signal.raise_signal(signal.SIGINT))
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            track_video(clip, spots(), "out")
    finally:
        signal.signal(signal.SIGINT, before)
    assert assert_whole(tmp_path / "out") >= 20


def test_a_fault_in_a_listener_keeps_the_video(clip, spots, tmp_path):
    def listen(event):
        if event["event"] == "ended":
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        track_video(clip, spots(), "out", on_event=listen)
    assert len(list(read_frames(tmp_path / "out/pictures" / clip.name))) > RATE


def test_a_webhook_gets_each_event_after_the_disk(clip, spots, web, tmp_path, monkeypatch):
    monkeypatch.setattr(webhook, "RETRY_WAITS", (0, 0))
    monkeypatch.setattr(webhook, "CLOSING_WAIT", 30)
    on_disk = []

    def answer(event):
        on_disk.append(event in lines(tmp_path / "out/events.jsonl"))
        return 503 if len(on_disk) == 1 else 204

    web.answer = answer
    url = web.url.replace("//", "//me:p%40ss@") + "/hook é?key=1"
    run = track_video(clip, spots(), "out", webhook=url)
    paths, logins, events = zip(*web.posts, strict=True)
    assert list(events[1:]) == lines(run.events) and all(on_disk) and not run.undelivered
    assert {*paths, *logins} == {"/hook%20%C3%A9?key=1", "Basic bWU6cEBzcw=="}


@pytest.mark.parametrize("listening", [True, False])
def test_a_hung_or_dead_webhook_holds_nothing_up(listening, clip, spots, caplog, monkeypatch):
    monkeypatch.setattr(webhook, "TIMEOUT", 3600)
    with socket.socket() as mute:
        mute.bind(("127.0.0.1", 0))
        if listening:
            mute.listen()
        url = f"http://me:s3cret@127.0.0.1:{mute.getsockname()[1]}/s3cret"
        run = track_video(clip, spots(), webhook=url)
    assert assert_whole(run.folder) == FRAMES and run.undelivered == 4
    assert "4 of 4 events" in caplog.text and "s3cret" not in caplog.text


def test_earlier_results_are_replaced_only_when_asked(cli, clip, spots, tmp_path):
    run = track_video(clip, spots(), "out", lines=["80,0,80,96"], formats="mot", duration=1)
    assert run.frames == RATE
    assert "--overwrite" in cli("track", clip, "--out", "out").err
    with pytest.raises(SkyspeckError, match="among the results"):
        track_video(run.video, spots(), "out", overwrite=True)
    (run.folder / "notes.txt").touch()
    assert cli("track", clip, "--out", "out", "--overwrite", "--no-pictures").code == 0
    left = ["counts.csv", "detections.jsonl", "events.jsonl", "notes.txt", "tracks.csv"]
    assert sorted(path.name for path in run.folder.iterdir()) == left


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--event-class plane", "choose from drone, bird"),
        ("--line 1,2,3", "x1,y1,x2,y2"),
        ("--zone 200,0,300,50", "outside the frame of 160x96"),
        ("--duration 0", "more than 0"),
        ("--timeout -1", "--timeout"),
        ("--format motx", "mot"),
        ("--webhook 127.0.0.1/hook", "http://"),
    ],
)
def test_a_mistake_is_one_line_and_writes_nothing(options, cause, cli, clip, tmp_path):
    done = cli("track", clip, "--out", "out", *options.split())
    assert done.code == 1 and cause in done.err and "\n" not in done.err.strip()
    assert not (tmp_path / "out").exists()
