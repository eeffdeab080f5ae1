from fractions import Fraction

import av
import numpy as np
import pytest

from skyspeck.core.errors import SkyspeckError
from skyspeck.media.video import VideoWriter, read_frames

RED, BLUE = (220, 30, 30), (40, 90, 200)


def picture(width=64, height=48):
    """Blue, with a red corner at the top left."""
    pixels = np.full((height, width, 3), BLUE, np.uint8)
    pixels[:16, :24] = RED
    return pixels


def alike(first, second):
    return first.shape == second.shape and np.abs(first.astype(int) - second).mean() < 4


def write(path, times, pixels=None):
    with VideoWriter(path) as video:
        for time in times:
            video.write(picture() if pixels is None else pixels, time)
    return path


def foreign(path, codec="libx264", frames=30, first=0, turn=None, options=None, audio_seconds=0):
    """A video as another program writes it: 25 frames a second, B-frames, noisy content."""
    rng = np.random.default_rng(0)
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, 25)
        stream.width, stream.height, stream.pix_fmt = 64, 48, "yuv420p"
        if turn:
            stream.set_display_rotation(*turn)
        sound = container.add_stream("aac", 8000, layout="mono") if audio_seconds else None
        for index in range(frames):
            pixels = picture()
            if not turn:
                pixels[32:] = rng.integers(256, size=(16, 64, 3))
            frame = av.VideoFrame.from_ndarray(pixels, format="rgb24")
            frame.pts, frame.time_base = first + index, Fraction(1, 25)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
        if sound:
            samples = np.zeros((1, 8000 * audio_seconds), np.float32)
            silence = av.AudioFrame.from_ndarray(samples, "fltp", "mono")
            silence.sample_rate, silence.pts = 8000, 0
            container.mux(sound.encode(silence) + sound.encode())
    return path


@pytest.mark.parametrize(
    ("times", "duration"),
    [
        ([index * 1001 / 30000 for index in range(40)], 40 * 1001 / 30000),
        ([0, 0.04, 0.08, 0.5, 0.54, 0.55, 2.0], 2.04),
        ([0, 1, 2], 3),
        ([0], 1 / 30),
    ],
)
def test_times_and_duration_survive_writing(tmp_path, times, duration):
    path = write(tmp_path / "a.mp4", times)
    frames = list(read_frames(path))
    assert [frame.time for frame in frames] == pytest.approx(times, abs=1e-5)
    assert [frame.index for frame in frames] == list(range(len(times)))
    with av.open(str(path)) as container:
        assert container.duration / av.time_base == pytest.approx(duration, abs=2e-3)


def test_written_video_suits_browsers_and_keeps_its_colours(tmp_path):
    path = write(tmp_path / "a.mp4", [0, 0.1], picture(65, 47))
    with av.open(str(path)) as container:
        codec = container.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt, codec.width, codec.height) == ("h264", "yuv420p", 66, 48)
    content = path.read_bytes()
    assert content.index(b"moov") < content.index(b"mdat")
    pixels = next(read_frames(path)).pixels
    assert pixels.flags.c_contiguous
    assert pixels[4, 4].tolist() == pytest.approx(RED, abs=4)
    assert pixels[40, 60].tolist() == pytest.approx(BLUE, abs=4)


def test_writer_takes_repeated_times_and_a_change_of_size(tmp_path):
    with VideoWriter(tmp_path / "a.mp4") as video:
        video.write(picture(), 5)
        video.write(picture(128, 96), 5)
        video.write(picture()[:, ::-1], 5.5)
    frames = list(read_frames(tmp_path / "a.mp4"))
    assert [frame.time for frame in frames] == pytest.approx([0, 0, 0.5], abs=1e-3)
    assert alike(frames[2].pixels, picture()[:, ::-1])


def test_an_interrupted_writer_keeps_the_earlier_file(tmp_path):
    path = write(tmp_path / "a.mp4", [0])
    before = path.read_bytes()
    with pytest.raises(KeyboardInterrupt), VideoWriter(path) as video:
        video.write(picture(), 0)
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == before


def test_a_failed_write_is_an_error(tmp_path):
    with pytest.raises(SkyspeckError, match=r"a\.mp4: cannot be written"):
        write(tmp_path / "absent" / "a.mp4", [0])


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_frames_come_as_a_player_shows_them(tmp_path, turns, mirrored):
    path = foreign(tmp_path / "a.mp4", frames=2, turn=(90 * turns, mirrored))
    turned = np.rot90(picture(), turns)
    expected = turned[:, ::-1] if mirrored else turned
    frames = list(read_frames(path))
    assert [alike(frame.pixels, expected) for frame in frames] == [True, True]

    copy = write(tmp_path / "b.mp4", [0], frames[0].pixels)
    assert alike(next(read_frames(copy)).pixels, frames[0].pixels)


@pytest.mark.parametrize(
    ("name", "codec", "first"),
    [
        ("a.mkv", "libx264", 100),
        ("a.ts", "libx264", 100),
        ("a.avi", "libx264", 0),
        ("a.avi", "mpeg4", 0),
        ("a.h264", "libx264", 0),
        ("a.mp4", "libx264", -5),
    ],
)
def test_time_starts_at_zero_and_rises_in_any_container(tmp_path, name, codec, first):
    times = [frame.time for frame in read_frames(foreign(tmp_path / name, codec, first=first))]
    # An MP4 hides the frames before its time 0, as after a cut without re-encoding.
    assert times == pytest.approx(np.arange(30 + min(first, 0)) / 25, abs=1e-3)


def test_time_goes_on_through_joined_recordings(tmp_path):
    path = foreign(tmp_path / "a.ts")
    path.write_bytes(path.read_bytes() * 2)
    times = [frame.time for frame in read_frames(path)]
    assert times == pytest.approx(np.arange(60) / 25, abs=1e-3)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_longer_sound_does_not_make_a_video_look_cut_short(tmp_path, name):
    assert len(list(read_frames(foreign(tmp_path / name, audio_seconds=5)))) == 30


def test_names_are_never_taken_for_urls(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = "cam1:30 é 无人机 %d.mp4"
    assert [frame.source for frame in read_frames(write(name, [0]))] == [name]


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
def test_a_cut_file_gives_its_good_frames_and_then_an_error(tmp_path, name):
    path = foreign(tmp_path / name, frames=120, options={"movflags": "+faststart"})
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    frames = []
    with pytest.raises(SkyspeckError, match=rf"{name}: breaks off after \d"):
        frames.extend(read_frames(path))
    assert 20 < len(frames) < 70


def test_frames_after_a_damaged_one_still_come(tmp_path):
    path = write(tmp_path / "a.mp4", np.arange(60) / 30)
    with av.open(str(path)) as container:
        packet = list(container.demux())[20]
    with path.open("r+b") as file:
        file.seek(packet.pos)
        file.write(b"\xff" * packet.size)
    frames = []
    with pytest.raises(SkyspeckError, match=r"a\.mp4: is damaged, and lacks frames from 0\.\d s"):
        frames.extend(read_frames(path))
    assert len(frames) == 59
    assert frames[-1].time == pytest.approx(59 / 30, abs=1e-4)


def test_frames_lost_with_the_first_key_frame_are_said_and_keep_their_time(tmp_path):
    path = write(tmp_path / "a.mp4", np.arange(90) / 30)
    with av.open(str(path)) as container:
        packet = next(container.demux())
    with path.open("r+b") as file:
        file.seek(packet.pos)
        file.write(b"\xff" * packet.size)
    frames = []
    with pytest.raises(SkyspeckError, match=r"lacks frames from 0\.0 s"):
        frames.extend(read_frames(path))
    assert frames[-1].time == pytest.approx(89 / 30, abs=1e-4)


def test_broken_files_are_named_with_the_cause(tmp_path):
    unfinished = foreign(tmp_path / "unfinished.mp4")
    unfinished.write_bytes(unfinished.read_bytes()[:5000])
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "text.mp4").write_text("not a video")
    foreign(tmp_path / "sound.mp4", frames=0, audio_seconds=1)
    causes = {
        "absent": "no such",
        "unfinished": "unfinished",
        "empty": "not a video",
        "text": "not a video",
        "sound": "holds no video",
    }
    for name, cause in causes.items():
        with pytest.raises(SkyspeckError, match=rf"{name}\.mp4: .*{cause}"):
            list(read_frames(tmp_path / f"{name}.mp4"))


def test_a_real_clip_is_read_to_its_end(shared):
    path = shared / "data/video/thermal/IR_DRONE_001.mp4"
    with av.open(str(path)) as container:
        stated = container.streams.video[0].frames
    assert sum(1 for _ in read_frames(path)) == stated
