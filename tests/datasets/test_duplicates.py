import cv2
import numpy as np

from skyspeck.datasets.duplicates import near_duplicates, thumbnail


def thumbnails(pictures):
    return np.stack([thumbnail(np.clip(each, 0, 255).astype(np.uint8)) for each in pictures])


def test_altered_copies_are_found_among_many_and_nothing_else():
    random = np.random.default_rng(0)
    scenes = [cv2.resize(random.uniform(0, 255, (12, 16, 3)), (128, 96)) for _ in range(500)]
    copies = [
        scenes[7] + random.normal(0, 8, scenes[7].shape),
        scenes[80] + 6,
        cv2.resize(scenes[333], (96, 72)),
        np.roll(scenes[12], 1, axis=1),
    ]
    found = near_duplicates(thumbnails(copies + scenes[400:]), thumbnails(scenes[:400]))
    assert found.tolist() == [7, 80, 333, 12] + [-1] * 100


def test_two_clear_skies_are_not_duplicates():
    skies = [np.linspace(top, 200, 96)[:, None, None] * np.ones((128, 3)) for top in (120, 135)]
    assert near_duplicates(thumbnails(skies), thumbnails(skies[:1])).tolist() == [0, -1]
