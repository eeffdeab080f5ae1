from math import log

import pytest
import torch

from skyspeck.distill import features


def test_features_is_the_mean_squared_error(make):
    student, teacher = make.map([[[1, 2]], [[0, 0]]]), make.map([[[2, 2]], [[0, 3]]])
    assert features.Features((2,))(student, teacher, make.batch()) == (1 + 9) / 4


def test_masked_features_weights_each_cell_by_the_teachers_response(make):
    # Responses 1, 2 and 5 give the mask 0, 1/4 and 1. The errors are 1, 5 and 26.
    teacher = make.map([[[1, -1, 4]], [[-1, 3, -6]]])
    term = features.MaskedFeatures((2,))
    loss = term(make.map([[[0, 0, 0]]] * 2), teacher, make.batch())
    assert loss.item() == pytest.approx((5 / 4 + 26) / 3)
    assert term.readings["mask_mean_0"].item() == pytest.approx(1.25 / 3)


def test_the_mask_is_stretched_in_each_image_alone():
    maps = torch.tensor([[[[1.0, 2]]], [[[300, 100]]], [[[7, 7]]]])
    assert features.dynamic_mask(maps).flatten().tolist() == pytest.approx([0, 1, 1, 0, 0, 0], 1e-5)


def test_attention_compares_unit_maps_of_any_width(make):
    # Energies (3, 4) and (1, 0) have the unit forms (0.6, 0.8) and (1, 0).
    teacher, student = make.map([[[6**0.5, 2]], [[0, -2]]]), make.map([[[-5, 0]]])
    loss = features.Attention((2,))(student, teacher, make.batch())
    assert loss.item() == pytest.approx((0.4**2 + 0.8**2) / 2)


def test_channel_wise_takes_the_softmax_over_positions(make):
    # The first channel is (3/4, 1/4) against (1/2, 1/2); the second differs only by a shift.
    teacher, student = make.map([[[log(3), 0]], [[1, 2]]]), make.map([[[0, 0]], [[6, 7]]])
    loss = features.ChannelWise((2,))(student, teacher, make.batch())
    assert loss.item() == pytest.approx((0.75 * log(1.5) + 0.25 * log(0.5)) / 2, 1e-5)


def copying_generator(channels):
    term = features.MaskedGeneration((channels,))
    for conv in term.generators[0][::2]:
        torch.nn.init.dirac_(conv.weight)
        torch.nn.init.zeros_(conv.bias)
    return term


def test_masked_generation_sums_the_error_on_the_hidden_cells(make, monkeypatch):
    monkeypatch.setattr(torch, "rand", lambda *_, **__: torch.tensor([[[[0.64, 0.66]]]]))
    both = make.map([[[2, 5]], [[3, 7]]])
    assert copying_generator(2)(both, both, make.batch()).item() == pytest.approx(2e-5 * (4 + 9))


def test_masked_generation_hides_65_percent_and_does_not_grow_with_the_input(make):
    torch.manual_seed(0)
    for side in (320, 640):
        ones = make.map(torch.ones(1, side // 8, side // 8))
        loss = copying_generator(1)(ones, ones, make.batch(side=side))
        assert loss.item() == pytest.approx(2e-5 * 0.65 * 80**2, rel=0.05)
