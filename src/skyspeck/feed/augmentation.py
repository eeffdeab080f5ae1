"""The settings that say how training inputs are cut from images and varied."""

from typing import Annotated

from pydantic import Field

from skyspeck.core.card import Settings

Share = Annotated[float, Field(ge=0, le=1)]


class Augmentation(Settings):
    crops: bool = True
    """Cut small crops around objects. Otherwise each input shows whole images."""
    mosaic: Share = 0.5
    """The chance that an input is made of four images."""
    background: Share = 0.25
    """The chance that a crop is cut anywhere, rather than around an object."""
    balance: Share = 0.5
    """At 0 every object is as likely to get a crop; at 1 every class is."""
    scale: float = Field(default=0.3, ge=0, lt=1)
    shift: Share = 0.1
    """Of whole images only: crops are placed at random anyway."""
    hue: Share = 0.015
    saturation: Share = 0.5
    value: Share = 0.3
    contrast: Share = 0.3
    flip: Share = 0.5
