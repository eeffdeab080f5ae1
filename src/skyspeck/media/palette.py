"""One colour for each class or line, the same in pictures and pages."""

from typing import TypeAlias

Colour: TypeAlias = tuple[int, int, int]

# Light enough for black text, and strong enough to show on sky, road and a white page.
PALETTE: tuple[Colour, ...] = (
    (255, 92, 57),
    (0, 170, 255),
    (46, 204, 96),
    (255, 184, 0),
    (238, 90, 230),
    (0, 208, 196),
    (158, 134, 255),
    (176, 208, 0),
    (255, 140, 168),
    (200, 144, 88),
    (140, 168, 192),
    (255, 138, 0),
)


def colour(index: int) -> Colour:
    return PALETTE[index % len(PALETTE)]


def css_colour(index: int) -> str:
    return "#" + bytes(colour(index)).hex()
