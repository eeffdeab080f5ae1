import json

import numpy as np

from skyspeck import bench_model
from skyspeck.media.video import VideoWriter


def test_the_stages_of_a_picture_are_timed(cli):
    done = cli("bench", "--frame", "192x128", "--size", 96, "--seconds", 0.05, "--json")
    timings = json.loads(done.out)
    assert timings["picture"] == [192, 128] and timings["input"] == [96, 64]
    assert list(timings["stages_ms"]) == ["decode", "resize", "network", "boxes", "draw", "save"]
    assert 0 < timings["stages_ms"]["network"] < timings["latency_ms"]
    assert timings["fps"] > 0 and "OpenVINO" in timings["runtime"]


def test_a_video_runs_in_tiles(tmp_path):
    with VideoWriter(tmp_path / "clip.mp4") as writer:
        writer.write(np.zeros((64, 160, 3), np.uint8), 0)
    timings = bench_model("aerial", tmp_path, size=160, tile=96, seconds=0.05)
    assert "160x64 px seen at 160x64, in 2 tiles" in str(timings)


def test_mistakes_are_named(cli):
    for words, cause in (
        (["gone.jpg"], "gone.jpg: no such file"),
        (["--frame", "big"], "--frame big"),
        (["--seconds", 0], "seconds 0"),
    ):
        assert cause in cli("bench", *words).err
