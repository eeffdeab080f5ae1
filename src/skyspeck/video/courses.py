"""Where each object is and how it moves: interacting Kalman filters (Blom and Bar-Shalom, 1988).

Each object has one constant-velocity filter for each of four manners of moving: steady, turning,
darting, and a jump, as when the camera is knocked. Its sightings weigh them. So a steady object
gets a smooth box and a narrow search, and one that darts is not lost.

Lengths scale with the object, since a nearer one both looks larger and moves faster.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from skyspeck.core.arrays import Floats

COURSE = np.dtype(
    [
        ("weight", float, 4),
        ("place", float, (4, 2)),
        ("velocity", float, (4, 2)),
        ("spread", float, (4, 3)),  # on either axis: place's variance, covariance, velocity's
    ]
)
Courses: TypeAlias = NDArray[Any]

_USUAL_WEIGHTS = np.array([0.6, 0.27, 0.1, 0.03])
_SECONDS_IN_MANNER = np.array([2, 1, 0.5, 1e-9])
_ACCELERATION = np.array([0.15, 1.5, 15, 15])
"""By how many lengths a second the velocity drifts in a second."""
_JUMP = np.array([0, 0, 0, 1])
_FIRST_WEIGHTS = np.array([0.4, 0.35, 0.2, 0.05])
_FIRST_SPEED = np.array([0.5, 2, 12, 50])
_SHORTEST_LENGTH = 10
"""Pixels added to each object's size: a speck's size says little about its speed."""


def start(places: Floats, sizes: Floats, noise: Floats, likely_velocity: Floats) -> Courses:
    """Courses for objects seen once, with a variance of `noise`. They may stand, share the
    `likely_velocity` of their neighbours, or fly anywhere.
    """
    courses = np.zeros(len(places), COURSE)
    courses["weight"] = _FIRST_WEIGHTS
    courses["place"] = places[:, None]
    courses["velocity"][:, 1] = likely_velocity
    courses["spread"][..., 0] = noise[:, None]
    courses["spread"][..., 2] = np.outer(sizes + _SHORTEST_LENGTH, _FIRST_SPEED) ** 2
    return courses


def predict(courses: Courses, sizes: Floats, seconds: Floats) -> Courses:
    """The courses, each `seconds` after its last sighting."""
    dt, length = seconds[:, None], sizes[:, None] + _SHORTEST_LENGTH
    stay = np.exp(-dt / _SECONDS_IN_MANNER)
    # flow[:, to, from]: the chance of having moved in one manner and now moving in another.
    flow = _USUAL_WEIGHTS[:, None] * (1 - stay[:, None]) + np.eye(4) * stay[:, None]
    flow *= courses["weight"][:, None]
    weight = flow.sum(2)
    flow /= weight[..., None]
    place, velocity = flow @ courses["place"], flow @ courses["velocity"]
    spread = flow @ (courses["spread"] + _products(courses["place"], courses["velocity"]))
    pp, pv, vv = np.moveaxis(spread - _products(place, velocity), 2, 0)
    drift = (_ACCELERATION * length) ** 2 * dt

    ahead = np.empty_like(courses)
    ahead["weight"], ahead["velocity"] = weight, velocity
    ahead["place"] = place + velocity * dt[..., None]
    ahead["spread"][..., 0] = pp + dt * (2 * pv + dt * (vv + drift / 3)) + (_JUMP * length) ** 2
    ahead["spread"][..., 1] = pv + dt * (vv + drift / 2)
    ahead["spread"][..., 2] = vv + drift
    return ahead


def _products(place: Floats, velocity: Floats) -> Floats:
    return np.stack([place * place, place * velocity, velocity * velocity], 2) @ np.full(2, 0.5)


def densities(courses: Courses, places: Floats, noise: Floats) -> Floats:
    """(n, 4): the chance per square pixel of each object being seen at its place, by manner."""
    variance = courses["spread"][..., 0] + noise[:, None]
    miss = places[:, None] - courses["place"]
    distance = miss[..., 0] ** 2 + miss[..., 1] ** 2
    return courses["weight"] / (2 * np.pi * variance) * np.exp(-distance / (2 * variance))


def reach(courses: Courses, noise: Floats, least: Floats) -> Floats:
    """How far from its `mean` place each object has a density above `least` in some manner."""
    variance = courses["spread"][..., 0] + noise[:, None]
    peak = courses["weight"] / (2 * np.pi * variance * least[:, None])
    radius = np.sqrt(2 * variance * np.log(np.maximum(peak, 1)))
    return (radius + np.abs(courses["place"] - mean(courses)[:, None]).max(2)).max(1)


def correct(courses: Courses, places: Floats, noise: Floats) -> Courses:
    """Predicted courses, after a sighting of each."""
    weight = densities(courses, places, noise) + 1e-300
    spread, miss = courses["spread"], places[:, None] - courses["place"]
    gain = spread[..., :2] / (spread[..., :1] + noise[:, None, None])
    after = np.empty_like(courses)
    after["weight"] = weight / weight.sum(1, keepdims=True)
    after["place"] = courses["place"] + gain[..., :1] * miss
    after["velocity"] = courses["velocity"] + gain[..., 1:] * miss
    after["spread"] = spread - gain[..., [0, 0, 1]] * spread[..., [0, 1, 1]]
    return after


def mean(courses: Courses, field: str = "place") -> Floats:
    """(n, 2) places or velocities, over all manners."""
    return (courses["weight"][:, None] @ courses[field])[:, 0]


def carry(courses: Courses, camera: Floats) -> None:
    """Move courses with the picture, by a (2, 3) affine map."""
    courses["place"] = courses["place"] @ camera[:, :2].T + camera[:, 2]
    courses["velocity"] = courses["velocity"] @ camera[:, :2].T
