from collections import Counter
from types import SimpleNamespace

import numpy as np

from skyspeck.media.live import Gap
from skyspeck.media.video import VideoWriter
from skyspeck.report.tracking import Timeline
from skyspeck.video import Track
from skyspeck.video.counts import Crossing

MARKUP = "</script><img src=x onerror=fail()>"


def write(folder, spans, video=None):
    card = SimpleNamespace(classes=("drone", MARKUP), arch="spots", terms="")
    with Timeline(card) as timeline:
        for number, (first, last) in enumerate(spans, 1):
            track = Track(number, card.classes[number % 2], 0.5, 0, 0, first, last, (0,) * 4, 3)
            timeline.add(track, first + 0.1, [Crossing(MARKUP, "in", 0, last)])
        return timeline.write_page(
            folder / "report.html",
            source=MARKUP,
            summary="",
            seconds=max((last for _, last in spans), default=0),
            counts=Counter(card.classes[: len(spans)]),
            crossings=[(MARKUP, "in", MARKUP, 1)],
            gaps=[Gap(0.2, "timed out", 0.3)],
            notes=[MARKUP],
            video=video,
            snapshots="snapshots",
        )


def test_a_click_on_a_track_plays_the_video_from_there(tmp_path, open_page):
    for growing in (False, True):
        with VideoWriter(tmp_path / "é #1.mp4", growing=growing) as video:
            for step in range(100):
                video.write(np.full((47, 65, 3), step, np.uint8), step / 10)
        page = open_page(write(tmp_path, [(0, 4), (7, 9.9)], "é #1.mp4"))
        page.wait_for_function("video.duration === 10 && video.videoWidth === 66")
        page.get_by_text("drone #2").click()
        page.wait_for_function("!video.seeking && Math.abs(video.currentTime - 7.1) < 0.01")
        width = page.locator("#timeline").bounding_box()["width"]
        page.click("#timeline", position={"x": width * 0.2, "y": 81})
        assert page.inner_text("#tracks .chosen").startswith(f"{MARKUP} #1")
        assert page.locator("img[src=x]").count() == 0
        page.close()


def test_thousands_of_tracks_make_no_more_elements(tmp_path, open_page):
    page = open_page(write(tmp_path, [(start, start + 30) for start in range(5000)]))
    assert page.inner_text("#shown").startswith("5,000 tracks") and page.locator("*").count() < 500
    page.get_by_label("drone").uncheck()
    page.click("#zoom-in")
    page.get_by_text("1,272 tracks").wait_for()


def test_a_run_without_tracks_says_so(tmp_path, open_page):
    assert "Nothing was tracked" in open_page(write(tmp_path, [])).inner_text("main")
