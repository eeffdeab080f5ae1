import numpy as np

from skyspeck import Detections
from skyspeck.media.video import Frame
from skyspeck.video import Track, Tracked
from skyspeck.video.events import Watch

NAMES = ("drone", "bird")


def events(watch, *steps):
    """Each step says what happened to one track: {"confirmed": "bird"}, or nothing."""
    raised = []
    for index, step in enumerate(steps):
        box, origin = (0, 0, 8, 8), {"frame": index, "time": index, "tracks": np.array([1])}
        found = Detections(np.array([box]), np.ones(1), np.zeros(1, int), NAMES, 9, 9, **origin)
        changes = {
            change: (Track(1, label, 0.9, 0, index, 0, index, box, index + 1),)
            for change, label in step.items()
        }
        seen = watch(Tracked(Frame(None, "a", index, index), found, **changes))
        raised += [(each.kind, each.track.label, each.frame) for each in seen.events]
    return raised


def test_a_bird_that_turns_out_to_be_a_drone_raises_the_alarm():
    life = {}, {"confirmed": "bird"}, {"relabelled": "drone"}, {}, {"ended": "drone"}
    assert events(Watch(NAMES, ["drone"]), *life) == [
        ("confirmed", "drone", 2),
        ("ended", "drone", 4),
    ]
    assert events(Watch(NAMES), *life) == [("confirmed", "bird", 1), ("ended", "drone", 4)]


def test_an_alarm_is_always_ended_and_only_an_alarm():
    life = {"confirmed": "drone"}, {"relabelled": "bird"}, {"ended": "bird"}
    assert events(Watch(NAMES, "drone"), *life) == [("confirmed", "drone", 0), ("ended", "bird", 2)]
    assert events(Watch(NAMES, "drone"), {"confirmed": "bird"}, {"ended": "bird"}) == []
