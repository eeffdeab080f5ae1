from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skyspeck import SkyspeckError, open_dataset
from skyspeck.core.sample import Sample
from skyspeck.datasets.clips import hold_out


def sample(name, label=0, frame=None):
    return Sample(Path(name), 9, 9, np.array([[0.0, 0, 1, 1]]), np.array([label]), frame=frame)


NAMINGS = [
    lambda clip, n: sample(f"images/V_DRONE_{clip:03d}_{n:04d}.jpg"),
    lambda clip, n: sample(f"M{clip:04d}/img{n:06d}.jpg"),
    lambda clip, n: sample(f"images/{clip:07d}_{n:05d}_d_{n + 7:07d}.jpg"),
    lambda clip, n: sample(f"images/v{clip}_mp4-{n}_jpg.rf.a{n}f{clip}.jpg"),
    lambda clip, n: sample(f"videos/{clip}.mp4", frame=n),
    lambda clip, n: sample(f"{clip}/{'infrared' if n % 2 else 'visible'}.mp4", frame=n),
]


@given(st.lists(st.integers(1, 30), min_size=2, max_size=12), st.sampled_from(NAMINGS))
def test_no_clip_is_on_both_sides(lengths, make):
    clip_of = {make(clip, n): clip for clip, length in enumerate(lengths) for n in range(length)}
    train, val = hold_out(list(clip_of), Path("data"))
    assert train and val and len(train) + len(val) == len(clip_of)
    assert not {clip_of[each] for each in train} & {clip_of[each] for each in val}


def test_each_class_is_on_both_sides_wherever_the_data_lies():
    def held(root):
        samples = [
            sample(f"{root}/c{clip}_{n}.jpg", int(clip < 2)) for clip in range(22) for n in range(5)
        ]
        return [(each.path.name, each.classes[0]) for each in hold_out(samples, Path())[1]]

    assert np.bincount([label for _, label in held("here")]).tolist() == [20, 5]
    assert held("here") == held("/some/where/else")


def test_a_lone_sequence_is_cut_once_with_a_gap():
    samples = sorted((sample(f"frame{n}.jpg") for n in range(100)), key=lambda each: each.path)
    train, val = ([int(s.path.stem[5:]) for s in side] for side in hold_out(samples, Path()))
    assert (train, val) == (list(range(78)), list(range(80, 100)))


def test_one_image_is_too_few():
    with pytest.raises(SkyspeckError, match="too few"):
        hold_out([sample("a.jpg")], Path())


@pytest.mark.parametrize("strays", [[], ["x.jpg"]])
def test_a_sequence_for_each_class_puts_each_on_both_sides(strays):
    samples = [sample(f"drone_{n}.jpg") for n in range(300)] + [*map(sample, strays)]
    samples += [sample(f"bird_{n}.jpg", 1) for n in range(200)]
    train, val = hold_out(samples, Path())
    assert np.bincount([each.classes[0] for each in val]).tolist() == [60, 40]
    assert {each.classes[0] for each in train} == {0, 1}


def test_an_image_in_both_splits_is_not_trained_on(tiny_data, tmp_path):
    images = tiny_data / "images"
    (path := tmp_path / "leaky.yaml").write_text(
        f"train: [{images}/train, {images}/val]\nval: {images}/val\nnames: [a, b, c, d]"
    )
    train, val = open_dataset(path).train_val()
    assert val and {each.path.parent.name for each in train} == {"train"}
