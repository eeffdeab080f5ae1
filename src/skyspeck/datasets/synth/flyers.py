"""Drones, birds, airplanes and helicopters, each drawn at random from a family of builds."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from skyspeck.core.arrays import Floats
from skyspeck.datasets.synth.mesh import Mesh, hull, joined, pod, rod, rotor, sheet, wing

Shape = Callable[[float], Mesh]
"""From a time in seconds to the body at that time."""

_BLACK = np.full(3, 0.06)


def paint(rng: Generator, white: float, dark: float) -> Floats:
    """White or dark with the given chances, and otherwise grey or a strong colour."""
    choice = rng.random()
    if choice < white:
        return np.full(3, rng.uniform(0.8, 1))
    if choice < white + dark:
        return rng.uniform(0.04, 0.2) * rng.uniform(0.85, 1.15, 3)
    if rng.random() < 0.6:
        return rng.uniform(0.25, 0.65) * rng.uniform(0.93, 1.07, 3)
    strong = [
        (0.8, 0.1, 0.1),
        (0.95, 0.4, 0.08),
        (0.9, 0.8, 0.1),
        (0.1, 0.2, 0.6),
        (0.2, 0.3, 0.15),
    ]
    return np.array(strong[rng.integers(len(strong))])


def drone(rng: Generator) -> Shape:
    """A multirotor whose motors are about 1 from its centre."""
    u = rng.uniform
    build = rng.choice(
        ["shell", "folding", "frame", "racer", "lifted"], p=[0.3, 0.28, 0.22, 0.07, 0.13]
    )
    shell = paint(rng, 0.7, 0.2) if build in ("shell", "lifted") else paint(rng, 0.15, 0.5)
    arms = shell if rng.random() < 0.7 else paint(rng, 0.35, 0.45)
    gear = shell if build == "shell" else arms if rng.random() < 0.5 else _BLACK
    count = int(rng.choice([4, 6, 8], p=[0.5, 0.4, 0.1])) if build == "frame" else 4
    rise = u(0.25, 0.45) if build == "lifted" else u(0, 0.14)
    radius = u(0.06, 0.11) if build == "shell" else u(0.03, 0.07)

    arm = [
        rod([(0, 0, 0), (1, 0, rise)], radius, arms),
        rod([(1, 0, rise - 0.07), (1, 0, rise + u(0.1, 0.2))], u(0.07, 0.11), gear),
    ]
    if build in ("folding", "lifted") or rng.random() < 0.2:
        arm.append(rod([(0.97, 0, rise), (u(0.95, 1.1), 0, rise - u(0.2, 0.5))], 0.04, arms))
    reach = u(0.5, 0.68) * math.sin(math.pi / count) / math.sin(math.pi / 4)
    if rng.random() < 0.08:
        turn = np.linspace(-2, 2, 7)
        guard = np.stack([1 + reach * np.cos(turn), reach * np.sin(turn), 0 * turn + rise], axis=1)
        arm.append(rod(guard, 0.025, arms))
    parts = [joined(arm).around(count, math.pi / count)]
    if rng.random() < 0.4:
        parts.append(pod(u(0.3, 0.5), u(0.15, 0.25), paint(rng, 0.2, 0.7), 0.7).moved(0, 0, -0.14))

    length = u(0.55, 0.8) if build in ("folding", "lifted") else u(0.33, 0.55)
    parts.append(pod(length, u(0.2, 0.36), shell, u(0.6, 1)))
    if build in ("frame", "racer"):
        battery = pod(u(0.25, 0.4), u(0.15, 0.24), paint(rng, 0.2, 0.6))
        parts.append(battery.moved(0, 0, rng.choice([-0.25, 0.22])))
    if build == "frame" and rng.random() < 0.5:
        parts.append(rod([(-0.2, 0.1, 0), (-0.2, 0.1, 0.55)], 0.025, _BLACK))
        parts.append(pod(0.1, 0.1, shell, 0.5).moved(-0.2, 0.1, 0.55))
    if build in ("shell", "frame") and rng.random() < 0.85:
        drop, spread, skid = u(0.5, 0.9), u(0.35, 0.6), u(0.25, 0.5)
        hoop = [(0.2, 0.2, 0), (skid, spread, -drop), (-skid, spread, -drop), (-0.2, 0.2, 0)]
        tee = [(0, 0.2, 0), (0, spread, -drop), (skid, spread, -drop), (-skid, spread, -drop)]
        parts.append(rod(hoop if build == "shell" else tee, u(0.025, 0.05), gear).paired())
    if build != "racer" and rng.random() < 0.8:
        at = (0.8 * length, 0, -0.2) if build == "folding" else (0.1, 0, -u(0.35, 0.55))
        parts.append(pod(u(0.1, 0.18), u(0.09, 0.17), paint(rng, 0.2, 0.6)).moved(*at))
        parts.append(rod([(at[0], 0, 0), at], 0.04, gear))

    body = joined(parts)
    sweep = u(0, 0.3) if rng.random() < 0.5 else u(0.3, 3)
    propeller = rotor(reach, 2, u(0.2, 0.32), sweep, shell if rng.random() < 0.4 else _BLACK)
    phases, speeds = u(0, math.tau, count), u(300, 600, count)

    def at_time(time: float) -> Mesh:
        rotors = [
            propeller.turned(angle).moved(1, 0, rise + 0.18).turned(math.tau * (n + 0.5) / count)
            for n, angle in enumerate(phases + speeds * time)
        ]
        return joined([body, *rotors])

    return at_time


def bird(rng: Generator) -> Shape:
    """From a slim gull or swift to a broad-winged crow or buzzard. Each wing is 1 long."""
    u = rng.uniform
    if rng.random() < 0.25:
        plumage = np.full(3, u(0.7, 1))
        feathers = plumage * u(0.5, 1)
    else:
        plumage = feathers = u(0.03, 0.25) * np.array([1, u(0.75, 1), u(0.55, 1)])
    girth, neck = u(0.1, 0.19), u(0.55, 0.8) if rng.random() < 0.12 else u(0.3, 0.42)
    trunk = [(-0.45, 0, 0.3 * girth), (-0.15, -0.02, girth), (0.12, -0.01, girth)]
    head = [(0.26, 0.01, 0.55 * girth), (neck, 0.02, 0.5 * girth), (neck + 0.14, 0, 0)]
    tail, fan = -u(0.55, 0.85), u(0.04, 0.22)
    tail_grid = [[(-0.3, -0.07, 0), (-0.3, 0.07, 0)], [(tail, -fan, 0), (tail, fan, 0)]]
    body = joined([hull(trunk + head, plumage), sheet(tail_grid, feathers)])

    chord, tip, wrist, swept = u(0.26, 0.52), u(0.05, 0.6), u(0.02, 0.16), u(0.05, 0.5)
    stroke = u(0.6, 1.05) if rng.random() < 0.7 else u(0, 0.15)
    phase, beat, glide = u(0, math.tau), math.tau * u(2.5, 7), u(0, 0.3)
    folded = u(0.4, 0.7) if rng.random() < 0.12 else 1

    def at_time(time: float) -> Mesh:
        angle = phase + beat * time
        inner = glide + stroke * math.sin(angle)
        # The hand lags behind the arm, and is drawn in on the upstroke.
        outer = stroke * 1.15 * math.sin(angle - 0.8) - 0.1
        reach = 0.58 * folded * (1 - 0.35 * stroke * max(math.cos(angle), 0))
        y, z = 0.42 * folded * math.cos(inner), 0.42 * folded * math.sin(inner)
        dy, dz = reach * math.cos(outer), reach * math.sin(outer)
        stations = [
            (0.16, 0, 0.04, chord),
            (0.16 + wrist, y, z, chord),
            (0.16 + wrist - 0.3 * swept, y + 0.65 * dy, z + 0.65 * dz, chord * (0.5 + 0.6 * tip)),
            (0.1 + wrist - swept, y + dy, z + dz, chord * tip),
        ]
        return joined([body, wing(stations, feathers, 0.16).paired()])

    return at_time


def airplane(rng: Generator) -> Shape:
    """A jet, a twin turboprop or a light plane, 2 long."""
    u = rng.uniform
    build = rng.choice(["jet", "turboprop", "light"], p=[0.5, 0.25, 0.25])
    skin = paint(rng, 0.7, 0.08)
    livery = skin if rng.random() < 0.4 else paint(rng, 0.1, 0.4)
    wings = skin * u(0.65, 1)
    girth = u(0.13, 0.17) if build == "light" else u(0.09, 0.125)
    waist = 0.05 if build == "light" else -0.45
    nose = [(0.8, 0, 0.9 * girth), (0.93, -0.02, 0.55 * girth), (1, -0.03, 0)]
    middle = [(waist, 0, girth), (0.2, 0, girth), (0.5, 0, girth)]
    parts = [hull([(-1, 0.06, 0.02), *middle, *nose], skin)]

    jet = build == "jet"
    span, swept = (u(0.85, 1.05), u(0.35, 0.6)) if jet else (u(1.05, 1.4), u(0, 0.08))
    high = not jet and rng.random() < 0.6
    level, dihedral = (0.85 * girth, 0.02) if high else (-0.5 * girth, u(0.06, 0.13))
    front, chord = (0.5, 0.36) if build == "light" else (0.28, 0.46 if jet else 0.26)
    end = (front - swept, span, level + dihedral, 0.09 if jet else chord * u(0.55, 0.9))
    side = [wing([(front, 0, level, chord), end], wings, 0.16)]

    fin = u(0.33, 0.48)
    parts.append(
        wing([(-0.58, 0, 0, 0.36), (-0.88, fin, 0, 0.16)], livery).turned(roll=math.pi / 2)
    )
    tailplane = fin if rng.random() < 0.3 else 0.06
    tips = (-0.82 - 0.3 * swept, u(0.3, 0.42), tailplane + 0.02, 0.1)
    side.append(wing([(-0.76, 0, tailplane, 0.22), tips], wings))
    if build != "light":
        engine = pod(0.15, u(0.05, 0.075), livery if jet else skin)
        on_tail = jet and tailplane == fin
        side.append(engine.moved(*((-0.55, 0.18, 0.05) if on_tail else (0.26, 0.34, level - 0.06))))
    if rng.random() < (0.8 if build == "light" else 0.3):
        foot = -girth - 0.14
        side.append(rod([(0.1, 0.15, -0.05), (0.1, 0.22, foot)], 0.022, _BLACK))
        parts.append(rod([(0.75, 0, -0.05), (0.75, 0, foot)], 0.02, _BLACK))
    parts.append(pod(0.12, 0.75 * girth, _BLACK).moved(0.72, 0, 0.35 * girth))
    body = joined([*parts, joined(side).paired()])
    return lambda time: body


def helicopter(rng: Generator) -> Shape:
    """A cabin, tail boom and skids or wheels under a rotor of radius about 1."""
    u = rng.uniform
    skin = paint(rng, 0.25, 0.35)
    livery = skin if rng.random() < 0.5 else paint(rng, 0.4, 0.3)
    girth, nose, tail, tall = u(0.14, 0.2), u(0.45, 0.68), -u(1, 1.25), u(1.1, 1.4)
    cabin = [(-0.5, 0.06, 0.05), (-0.25, 0, 0.9 * girth), (0.05, 0, girth), (0.55 * nose, 0, girth)]
    glass = [cabin[-1], (0.88 * nose, -0.05, 0.6 * girth), (nose, -0.08, 0)]
    top = girth * tall
    fin = [(tail + 0.12, -0.06, 0, 0.1), (tail + 0.16, 0.1, 0, 0.17), (tail, u(0.3, 0.42), 0, 0.1)]
    parts = [
        hull(cabin, skin, tall),
        hull(glass, _BLACK if rng.random() < 0.6 else livery, tall),
        hull([(tail, 0.1, 0.028), (-0.4, 0.06, u(0.045, 0.075))], livery),
        pod(0.3, 0.6 * girth, livery).moved(-0.06, 0, 0.9 * top),
        rod([(0, 0, top), (0, 0, top + 0.17)], 0.03, _BLACK),
        wing(fin, livery, 0.2).turned(roll=math.pi / 2),
        wing([(0.7 * tail, 0, 0.08, 0.1), (0.7 * tail, u(0.14, 0.25), 0.08, 0.08)], skin).paired(),
    ]
    foot, track = -top - u(0.04, 0.1), 1.2 * girth
    if rng.random() < 0.7:
        skid = [(-0.15, 0.1, -0.1), (-0.2, track, foot), (0.35, track, foot), (0.25, 0.1, -0.1)]
        parts.append(rod(skid, 0.014, _BLACK).paired())
    body = joined(parts)
    sweep = u(0, 0.06) if rng.random() < 0.65 else u(0.06, 0.7)
    blades = rotor(u(0.95, 1.1), int(rng.choice([2, 3, 4, 4, 5])), u(0.05, 0.08), sweep, _BLACK)
    phase, speed = u(0, math.tau), u(30, 45)
    return lambda time: joined([body, blades.turned(phase + speed * time).moved(0, 0, top + 0.16)])


@dataclass(frozen=True, slots=True)
class Kind:
    name: str
    build: Callable[[Generator], Shape]
    share: float
    """Of all the objects drawn."""
    tilt: float
    """The spread of pitch and roll, in radians."""
    low: float
    """The chance that it is put in front of the busiest clutter where it still shows."""
    hovers: bool
    painted: bool = True
    """Whether it comes in any colour."""
    trails: bool = False


KINDS = (
    Kind("drone", drone, share=0.46, tilt=0.2, low=0.7, hovers=True),
    Kind("bird", bird, share=0.26, tilt=0.35, low=0.35, hovers=False, painted=False),
    Kind("airplane", airplane, share=0.15, tilt=0.14, low=0.05, hovers=False, trails=True),
    Kind("helicopter", helicopter, share=0.13, tilt=0.1, low=0.15, hovers=True),
)
NAMES = tuple(kind.name for kind in KINDS)
