"""Refuses a teacher and a student that the chosen terms cannot compare."""

import textwrap

from skyspeck.core.card import ModelCard
from skyspeck.models.network import Network
from skyspeck.models.outputs import HeadKind

_HEADS: dict[HeadKind, str] = {
    "dfl": "gives each box side as a distribution",
    "direct": "gives plain distances",
    "anchored": "is anchor-based",
}
_WAY_OUT = "only a method on features alone, such as fitnet or cwd, can pair them"


def pairing_fault(
    teacher: Network, card: ModelCard, student: Network, classes: tuple[str, ...], heads: bool
) -> str | None:
    """Why the two cannot be paired, if so. `heads` says whether any term compares their outputs."""
    if not heads:
        return None
    if card.classes != classes:
        return (
            f"the teacher's classes ({_few(card.classes)}) are not the data's ({_few(classes)}), "
            f"in that order; {_WAY_OUT}"
        )
    if teacher.heads.kind != student.heads.kind:
        return (
            f"the teacher is a {card.arch}, whose head {_HEADS[teacher.heads.kind]}, "
            f"and the student's {_HEADS[student.heads.kind]}; {_WAY_OUT}"
        )
    if teacher.heads.kind == "anchored" and teacher.strides != student.strides:
        return (
            f"the teacher's anchor boxes are for strides {teacher.strides}, "
            f"and the student's for {student.strides}; {_WAY_OUT}"
        )
    return None


def _few(names: tuple[str, ...]) -> str:
    return textwrap.shorten(", ".join(names), 100, placeholder=" ...")
