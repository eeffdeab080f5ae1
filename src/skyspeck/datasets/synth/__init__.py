"""Labelled synthetic pictures and videos of drones, birds, airplanes and helicopters."""

from skyspeck.datasets.synth.flyers import NAMES
from skyspeck.datasets.synth.folder import synthesize
from skyspeck.datasets.synth.scenes import Scene, make_clip, make_scene
from skyspeck.datasets.synth.style import Style

__all__ = ["NAMES", "Scene", "Style", "make_clip", "make_scene", "synthesize"]
