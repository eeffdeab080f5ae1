"""What must hold for every term, on every kind of head."""

from dataclasses import replace

import pytest
import torch

from skyspeck.core.errors import SkyspeckError
from skyspeck.distill.methods import METHODS, TERMS, term_weights
from skyspeck.distill.objective import Objective
from skyspeck.models.outputs import HeadOutputs

BOXES = [[2, 3, 9, 12], [20, 20, 23, 22]]
KINDS = pytest.mark.parametrize("kind", ["dfl", "direct", "anchored"])


@pytest.fixture
def objective():
    """Of all the terms, with the identity for a projection."""
    torch.manual_seed(0)
    objective = Objective(dict.fromkeys(TERMS, 1), (8, 16), (8, 16)).eval()
    for conv in objective.allies["projection"]:
        torch.nn.init.dirac_(conv.weight)
        torch.nn.init.zeros_(conv.bias)
    return objective


def mapped(outputs, change):
    heads = {
        name: HeadOutputs(
            change(head.logits),
            change(head.sides),
            None if head.objectness is None else change(head.objectness),
            head.anchor_boxes,
        )
        for name, head in outputs.heads.items()
    }
    return replace(outputs, features=tuple(map(change, outputs.features)), heads=heads)


@KINDS
def test_a_student_that_equals_its_teacher_has_nothing_to_learn(make, objective, kind):
    same = make.random(0, kind)
    losses = objective(same, same, make.batch(2, 32, BOXES))
    left = {name for name, loss in losses.items() if abs(loss) > 1e-5}
    assert left == {"masked_generation", "adversarial", "discriminator"}


@KINDS
@pytest.mark.parametrize("classes", [1, 3])
def test_every_term_pulls_a_different_student(make, objective, kind, classes):
    leaves = []

    def leaf(tensor):
        leaves.append(tensor.requires_grad_())
        return tensor

    student = mapped(make.random(0, kind, classes), leaf)
    losses = objective(student, make.random(1, kind, classes), make.batch(2, 32, BOXES))
    for name in TERMS.keys() - ({"literal_classes"} if classes == 1 else set()):
        found = torch.autograd.grad(losses[name], leaves, retain_graph=True, allow_unused=True)
        assert losses[name] > 0, name
        assert 0 < sum(g.abs().sum() for g in found if g is not None) < torch.inf, name


@KINDS
@pytest.mark.parametrize("constant", [0, -30])
def test_an_empty_image_and_a_flat_teacher_leave_all_finite(make, objective, kind, constant):
    student = mapped(make.random(0, kind), torch.Tensor.requires_grad_)
    teacher = mapped(make.random(1, kind), lambda tensor: torch.full_like(tensor, constant))
    total = sum(objective(student, teacher, make.batch(2, 32)).values())
    total.backward()
    assert total.isfinite()
    assert all(t.grad.isfinite().all() for t in [*student.features, student.heads["nms"].sides])


@KINDS
def test_a_doubled_batch_gives_the_same_losses(make, objective, kind, monkeypatch):
    monkeypatch.setattr(objective.terms["masked_generation"], "HIDDEN_SHARE", 0)
    pair = make.random(0, kind), make.random(1, kind)
    once = objective(*pair, make.batch(2, 32, BOXES, [0, 1]))
    doubled = (mapped(outputs, lambda tensor: torch.cat([tensor, tensor])) for outputs in pair)
    twice = objective(*doubled, make.batch(4, 32, BOXES * 2, [0, 1, 2, 3]))
    torch.testing.assert_close(twice, once)


def test_losses_are_float32_whatever_the_networks_ran_in(make):
    objective = Objective({"attention": 1, "classes": 1, "box_sides": 1}, (8, 16), (8, 16))
    pair = (mapped(make.random(seed), torch.Tensor.bfloat16) for seed in (0, 1))
    assert {loss.dtype for loss in objective(*pair, make.batch(2, 32)).values()} == {torch.float32}


def test_terms_are_weighted_and_share_one_projection(make):
    objective = Objective({"features": 3, "masked_features": 1}, (4, 8), (8, 16))
    student, teacher = make.random(0, channels=(4, 8)), make.random(1)
    pairs = zip(objective.allies["projection"], student.features, teacher.features, strict=True)
    error = sum((conv(ours) - theirs).square().mean() for conv, ours, theirs in pairs)
    assert objective(student, teacher, None)["features"].item() == pytest.approx(3 * error.item())
    assert sum(weight.numel() for weight in objective.parameters()) == 5 * 8 + 9 * 16


def test_methods_and_terms_combine_by_name():
    assert set(METHODS) == set("wrs wrs-literal kd fitnet at cwd fgd mgd fkd rkd akd".split())  # noqa: SIM905
    assert term_weights("AKD + fkd") == term_weights("adversarial") | term_weights("fitnet")
    assert set(term_weights("wrs-literal", "anchored").values()) == {0.5}
    assert term_weights({"classes": 2, "features": 0}) == {"classes": 2}


@pytest.mark.parametrize(
    ("method", "cause"),
    [
        ("wrs+", "unknown .* method ''"),
        ({"clases": 1}, "term 'clases'"),
        ({"classes": 0}, "no term"),
    ],
)
def test_a_wrong_method_is_refused(method, cause):
    with pytest.raises(SkyspeckError, match=cause):
        term_weights(method)
