from math import log

import pytest
import torch

from skyspeck.distill.adversarial import BETAS, RATE, Adversarial
from skyspeck.distill.objective import Objective


def test_both_losses_by_hand(make):
    term = Adversarial((1,))
    term.discriminators[0] = torch.nn.Identity()
    # The verdicts are 3/4 on the teacher's patches, and 1/2 and 1/4 on the student's.
    teacher, student = make.map([[[log(3), log(3)]]]), make.map([[[0, -log(3)]]])
    assert term(student, teacher, None).item() == pytest.approx((log(2) + log(4)) / 2)
    expected = (log(4 / 3) + (log(2) + log(4 / 3)) / 2) / 2
    assert term.discriminator_loss(student, teacher).item() == pytest.approx(expected)


def test_each_side_gets_gradients_from_its_own_loss_alone(make):
    objective, student = (
        Objective({"adversarial": 1}, (4, 8), (8, 16)),
        make.random(0, channels=(4, 8)),
    )
    ours = [*(level.requires_grad_() for level in student.features), *objective.allies.parameters()]
    theirs = list(objective.adversary.parameters())
    losses = objective(student, make.random(1), make.batch(2, 32))

    def reached(name, weights):
        found = torch.autograd.grad(losses[name], weights, retain_graph=True, allow_unused=True)
        return {gradient is not None for gradient in found}

    assert reached("adversarial", ours) == reached("discriminator", theirs) == {True}
    assert reached("adversarial", theirs) == reached("discriminator", ours) == {False}


def test_the_discriminator_learns_to_tell_the_two_apart(make):
    torch.manual_seed(0)
    term, student, teacher = Adversarial((8, 16)), make.random(0), make.random(1)
    optimiser, losses = torch.optim.Adam(term.parameters(), RATE, BETAS), []
    for _ in range(15):
        losses.append(term.discriminator_loss(student, teacher))
        losses[-1].backward()
        optimiser.step()
        optimiser.zero_grad()
    assert losses[0].item() == pytest.approx(log(2), abs=0.05)
    assert losses[-1] < losses[0] - 0.05


def test_only_the_adversarial_term_rises_with_the_warm_up(make):
    objective = Objective({"adversarial": 1, "features": 1}, (8, 16), (8, 16)).eval()
    early, late = (objective(make.random(0), make.random(1), None, warmed) for warmed in (0.25, 1))
    assert early.pop("adversarial") == late.pop("adversarial") / 4
    assert early == late
