import numpy as np
import pytest
import torch

from skyspeck import Detections, SkyspeckError, open_dataset, train_model
from skyspeck.core.card import View
from skyspeck.distill.distiller import Teacher
from skyspeck.feed.augmentation import Augmentation
from skyspeck.feed.batches import Feed
from skyspeck.losses.detection import Gains, detection_loss
from skyspeck.media.images import write_image
from skyspeck.media.video import VideoWriter
from skyspeck.models.archs import graph_for
from skyspeck.models.network import Network
from skyspeck.train import unlabelled
from skyspeck.train.recipe import Recipe
from skyspeck.train.unlabelled import aim_crops, unlabelled_inputs, unlabelled_samples

NATIVE = View(size=None)


def feed_of(samples, batch, view=NATIVE):
    sizes = {"side": 64, "batch": batch, "cache_gb": 1}
    return Feed(samples, view, Augmentation(mosaic=0), **sizes, seed=0, device=torch.device("cpu"))


@pytest.fixture
def footage(tmp_path):
    """An image, a broken one, and a video of 25 frames."""
    write_image(tmp_path / "a.png", np.zeros((50, 70, 3), np.uint8))
    (tmp_path / "broken.jpg").write_bytes(b"no picture")
    with VideoWriter(tmp_path / "clip.mp4") as video:
        for index in range(25):
            video.write(np.full((64, 96, 3), index, np.uint8), index / 25)
    return tmp_path


def test_images_and_every_tenth_frame_are_used(footage):
    samples = unlabelled_samples([footage], [], NATIVE, 1)
    assert [(s.path.name, s.frame, s.width) for s in samples] == [
        *(("clip.mp4", frame, 96) for frame in (0, 10, 20)),
        ("a.png", None, 70),
    ]


def test_frames_are_thinned_to_fit_the_cache(footage):
    room_for_two = 2 * (2 * 64 * 96 * 3) / 1e9
    assert [s.frame for s in unlabelled_samples([footage], [], NATIVE, room_for_two)] == [
        0,
        20,
        None,
    ]


def test_validation_images_never_join(tiny_data):
    train, val = open_dataset(tiny_data).train_val()
    samples = unlabelled_samples([tiny_data], val, NATIVE, 1)
    assert {sample.path for sample in samples} == {sample.path for sample in train}
    with pytest.raises(SkyspeckError, match="no image or video that training can use"):
        unlabelled_samples([tiny_data / "images" / "val"], val, NATIVE, 1)


@pytest.mark.parametrize("arch", ["yolov10n", "yolov5n", "yolo26n"])
def test_the_detection_loss_teaches_nothing_on_unlabelled_inputs(tiny_data, footage, arch):
    feed = feed_of(open_dataset(tiny_data).split("train"), 2)
    feed.unlabelled = feed_of(unlabelled_samples([footage], [], NATIVE, 1), 3)
    batch = feed.prepare(0)()
    assert len(batch.images) == feed.inputs == 5
    outputs = Network(graph_for(arch), 4)(batch.images)
    seen = [
        t for head in outputs.heads.values() for t in (head.logits, head.sides, head.objectness)
    ]
    loss = sum(detection_loss(outputs, batch, Gains()).values())
    for gradient in torch.autograd.grad(loss, [t for t in seen if t is not None]):
        assert gradient[:2].any()
        assert not gradient[2:].any()


def test_crops_are_cut_around_what_the_teacher_finds(tiny_run, tmp_path, monkeypatch):
    pixels = np.zeros((1200, 1600, 3), np.uint8)
    pixels[900:916, 1200:1216] = 255
    write_image(tmp_path / "speck.png", pixels)

    def finds_the_speck(picture):
        y, x = np.nonzero(picture[..., 0])
        boxes = np.array([[x.min(), y.min(), x.max(), y.max()]] * 50, np.float32)
        return Detections(boxes, np.ones(50), np.zeros(50, int), ("drone",), *picture.shape[1::-1])

    def share_with_the_speck():
        images = feed.prepare(0)().images
        return (images.amax((1, 2, 3)) > 0.65).float().mean()

    view = View(size=800)
    feed = feed_of(unlabelled_samples([tmp_path], [], view, 1), 64, view)
    assert share_with_the_speck() < 0.15
    monkeypatch.setattr(unlabelled, "Detector", lambda _: finds_the_speck)
    aim_crops(feed, view, Teacher.open(tiny_run.best), None)
    assert share_with_the_speck() > 0.5


def test_a_batch_keeps_both_kinds_of_input():
    assert unlabelled_inputs(Recipe(batch=16)) == 8
    assert unlabelled_inputs(Recipe(batch=4, unlabelled_share=0.01)) == 1
    assert unlabelled_inputs(Recipe(batch=4, unlabelled_share=0.99)) == 3
    with pytest.raises(SkyspeckError, match="at least 2"):
        unlabelled_inputs(Recipe(batch=1))


def test_unlabelled_images_need_a_teacher(tiny_data, footage):
    with pytest.raises(SkyspeckError, match="need a teacher"):
        train_model(tiny_data, out=footage / "run", unlabelled=footage)
