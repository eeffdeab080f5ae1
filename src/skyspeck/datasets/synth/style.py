"""The choices that all the scenes of a set share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from skyspeck.core.arrays import Pixels
from skyspeck.core.errors import SkyspeckError
from skyspeck.datasets.synth.camera import CAMERAS
from skyspeck.datasets.synth.cutouts import Cutout


@dataclass(frozen=True, eq=False, slots=True)
class Style:
    """`synthesize` describes the settings."""

    most_objects: int = 5
    in_front: float | None = None
    clutter: float = 0
    camera: str = "ordinary"
    real_share: float = 0.5
    cutouts: Mapping[int, Sequence[Cutout]] = field(default_factory=dict)
    """Real objects, by class."""
    textures: Sequence[Pixels] = ()
    """Busy parts of real pictures, to build clutter from."""

    def __post_init__(self) -> None:
        if self.camera not in CAMERAS:
            raise SkyspeckError(f"camera {self.camera}: choose from {', '.join(CAMERAS)}")
        check_ranges(
            {
                "most objects": (self.most_objects, 1, 1000),
                "in front": (self.in_front or 0, 0, 1),
                "clutter": (self.clutter, 0, 1),
                "real share": (self.real_share, 0, 1),
            }
        )

    @property
    def soft(self) -> bool:
        return self.camera == "soft"


def check_ranges(limits: Mapping[str, tuple[float, int, int]]) -> None:
    """`limits` gives each setting's value, least and most."""
    for name, (value, least, most) in limits.items():
        if not least <= value <= most:
            raise SkyspeckError(f"{name} {value}: must be from {least} to {most:,}")
