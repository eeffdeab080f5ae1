import numpy as np
import pytest

from skyspeck import SkyspeckError
from skyspeck.core.boxes import no_boxes
from skyspeck.core.sample import Sample
from skyspeck.core.threads import threaded_map
from skyspeck.media.samples import probe_video, read_sample
from skyspeck.media.video import VideoWriter


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    path = tmp_path_factory.mktemp("clip") / "a.mp4"
    with VideoWriter(path) as video:
        for index in range(40):
            video.write(np.full((32, 48, 3), 6 * index, np.uint8), index / 30)
    return path


def index_shown(clip, index):
    sample = Sample(clip, 48, 32, no_boxes(), np.zeros(0, int), frame=index)
    return round(read_sample(sample).mean() / 6)


def test_frames_come_right_in_any_order_and_from_threads(clip):
    order = [*range(40), *np.random.default_rng(0).permutation(40).tolist()]
    assert list(threaded_map(lambda index: index_shown(clip, index), order, 4)) == order


def test_a_frame_past_the_end_spoils_no_other(clip):
    with pytest.raises(SkyspeckError, match="ends before frame 40"):
        index_shown(clip, 40)
    assert index_shown(clip, 39) == 39


def test_probe(clip):
    assert probe_video(clip) == ((48, 32, 1), 40)
