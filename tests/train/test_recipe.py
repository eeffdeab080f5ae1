from pathlib import Path

import numpy as np
import pytest
import torch

from skyspeck import SkyspeckError
from skyspeck.core.sample import Sample
from skyspeck.train.optimisers import orthogonalised
from skyspeck.train.recipe import PAPER, choose_recipe
from skyspeck.train.schedule import Schedule
from skyspeck.train.sizing import choose_side, choose_view


def objects_of(side, width=1920, height=1080):
    return [Sample(Path(), width, height, np.float32([[0, 0, side, side]]), np.zeros(1, int))]


def test_a_file_changes_only_what_it_names_and_options_win(tmp_path):
    (path := tmp_path / "r.yaml").write_text(
        "base: paper\nlr: 2e-2\naugmentation: {flip: 0}\nbatch: 2"
    )
    recipe = choose_recipe(path, minutes=3, batch=16, size=None)
    flipless = PAPER.augmentation.but(flip=0)
    assert recipe == PAPER.but(lr=0.02, augmentation=flipless, epochs=None, minutes=3, batch=16)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("learning_rate: 1", "learning_rate: unknown setting"),
        ("augmentation: {mosiac: 1}", "augmentation.mosiac: unknown"),
        ("epochs: 2\nminutes: 2", "not both"),
        ("lr: nan", "lr"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, text, cause):
    (path := tmp_path / "r.yaml").write_text(text)
    with pytest.raises(SkyspeckError, match=rf"r\.yaml: .*{cause}"):
        choose_recipe(path)


def test_tiny_objects_stay_at_native_scale_and_large_ones_shrink():
    recipe = choose_recipe("default")
    assert choose_view(recipe, objects_of(12)).scale_for(5472, 3648) == 1
    assert choose_view(recipe, objects_of(192)).scale_for(1920, 1080) == 0.25


def test_sizes_that_the_user_gives_are_kept():
    recipe, samples = choose_recipe("default", size=960, crop=320), objects_of(12)
    view = choose_view(recipe, samples)
    assert (view.scale_for(1920, 1080), choose_side(recipe, samples, view, 32)) == (0.5, 320)


@pytest.mark.parametrize(("epochs", "plain_steps"), [(200, 70), (5, 0)])
def test_mosaic_ends_early_only_in_a_long_run(epochs, plain_steps):
    schedule = Schedule(PAPER.but(epochs=epochs), 7, 0, 0)
    uses = [schedule.mosaic(step) for step in range(7 * epochs)]
    assert uses == [True] * (7 * epochs - plain_steps) + [False] * plain_steps


@pytest.mark.parametrize("shape", [(24, 96), (96, 24)])
def test_muon_updates_are_nearly_orthogonal(shape):
    torch.manual_seed(0)
    skewed = torch.randn(3, *shape) * torch.linspace(1, 9, shape[1])
    values = torch.linalg.svdvals(orthogonalised(skewed).float())
    assert values.min() > 0.6 and values.max() < 1.3
