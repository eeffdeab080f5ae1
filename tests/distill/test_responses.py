from dataclasses import replace
from math import log

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from skyspeck.distill import responses
from skyspeck.distill.divergences import binary_kl

KL = 0.75 * log(1.5) + 0.25 * log(0.5)
"""Of (3/4, 1/4) from (1/2, 1/2)."""
REVERSED_KL = 0.5 * log(2 / 3) + 0.5 * log(2)
EMPTY = -60


def loss(term, student, teacher):
    return term(())(student, teacher, None).item()


@pytest.mark.parametrize(("term", "t"), [(responses.Classes, 3), (responses.SoftClasses, 4)])
def test_classes_are_weighted_by_whichever_model_is_surer(make, term, t):
    # Softened, the logit is 3/4. The teacher is sure of one anchor, and the student of the next.
    sure = t * log(3)
    teacher = make.head([[sure, 0], [0, 0], [EMPTY, EMPTY]])
    student = make.head([[0, 0], [0, sure], [EMPTY, EMPTY]])
    assert loss(term, student, teacher) == pytest.approx(t**2 * (KL + REVERSED_KL) / 2, 1e-5)


def test_a_weight_sum_below_one_is_not_divided_by(make):
    value = loss(responses.Classes, make.head([[0]]), make.head([[3 * log(3)]]))
    assert value == pytest.approx(27 / 28 * 9 * KL, 1e-5)


@pytest.mark.parametrize("classes", [1, 2])
def test_an_anchored_head_learns_objectness_and_its_classes_only_on_objects(make, classes):
    sure = 3 * log(3)
    teacher = make.head([[sure] * classes, [9] * classes], objectness=[sure, EMPTY])
    student = make.head([[0] * classes, [-9] * classes], objectness=[0, EMPTY])
    expected = 27 / 28 * 9 * KL * (3 if classes == 2 else 1)
    assert loss(responses.Classes, student, teacher) == pytest.approx(expected, 1e-5)


def test_literal_classes_are_a_softmax_averaged_over_all_anchors(make):
    teacher, student = make.head([[3 * log(3), 0], [1, 1]]), make.head([[0, 0], [5, 5]])
    assert loss(responses.LiteralClasses, student, teacher) == pytest.approx(9 * KL / 2, 1e-5)


def test_box_sides_count_where_the_teacher_is_sure_and_literal_ones_everywhere(make):
    even, uneven = [0, 0], [log(3), 0]
    teacher = make.head([[60], [60], [EMPTY]], [[uneven, *[even] * 3], [even] * 4, [uneven] * 4])
    student = make.head([[0], [0], [60]], [[even] * 4] * 3)
    assert loss(responses.BoxSides, student, teacher) == pytest.approx(KL / 4 / 2, 1e-5)
    assert loss(responses.LiteralBoxSides, student, teacher) == pytest.approx(1.25 * KL / 3, 1e-5)


@pytest.mark.parametrize("objectness", [None, [60, EMPTY]])
def test_boxes_without_distributions_are_compared_by_ciou(make, objectness):
    # Squares about one centre, of which one has a quarter of the other's area.
    logits = [[EMPTY], [60]] if objectness else [[60], [EMPTY]]
    teacher = make.head(logits, [[[2]] * 4, [[1]] * 4], objectness)
    student = make.head(logits, [[[1]] * 4, [[3]] * 4], objectness)
    assert loss(responses.BoxSides, student, teacher) == pytest.approx(3 / 4)
    assert loss(responses.LiteralBoxSides, student, teacher) == pytest.approx((3 / 4 + 8 / 9) / 2)


def test_each_head_is_paired_with_its_like_and_only_if_both_have_it(make):
    student, teacher = make.random(0), make.random(1)

    def only(outputs, name):
        return replace(outputs, heads={name: outputs.heads[name]})

    apart = [loss(responses.Classes, only(student, name), teacher) for name in student.heads]
    assert loss(responses.Classes, student, teacher) == pytest.approx(sum(apart))
    assert loss(responses.Classes, student, only(teacher, "nms")) == apart[0]


def test_with_one_class_only_the_sound_term_teaches(make):
    student, teacher = make.random(0, classes=1), make.random(1, classes=1)
    assert loss(responses.LiteralClasses, student, teacher) == 0
    assert loss(responses.Classes, student, teacher) > 0.1


def test_only_the_sound_term_sees_a_shift_of_all_logits(make):
    teacher, shifted = make.head([[3, -4, -5]]), make.head([[-7, -14, -15]])
    assert loss(responses.LiteralClasses, shifted, teacher) == pytest.approx(0, abs=1e-5)
    assert loss(responses.Classes, shifted, teacher) > 5


def test_the_students_confidence_is_a_weight_without_a_gradient(make):
    student = make.head([[0.0]])
    logit = student.heads["nms"].logits.requires_grad_()
    responses.Classes(())(student, make.head([[-3 * log(3)]]), None).backward()
    assert logit.grad.item() == pytest.approx(0.5 * 3 * (0.5 - 0.25))


@given(st.floats(-30, 30, width=32), st.floats(-30, 30, width=32))
def test_binary_kl_is_the_textbook_formula(teacher, student):
    p, q = (
        torch.tensor(logit, dtype=torch.float64).div(3).sigmoid() for logit in (teacher, student)
    )
    expected = 9 * (p * (p / q).log() + (1 - p) * ((1 - p) / (1 - q)).log())
    found = binary_kl(torch.tensor(teacher), torch.tensor(student), 3)
    assert found.item() == pytest.approx(expected.item(), abs=1e-4)
