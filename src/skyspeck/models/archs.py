"""Architecture names, such as `yolov10s-wt-rfcbam`: a family, then modifications."""

import difflib

from skyspeck.core.errors import SkyspeckError
from skyspeck.models.families import FAMILIES
from skyspeck.models.graph import Graph
from skyspeck.models.modifications import MODIFICATIONS

WRS = ("wt", "rfcbam", "soep")


def listed_names() -> list[str]:
    """Each family plain, with each modification alone, and as the WRS paper combines them."""
    suffixes = ("", *(f"-{name}" for name in MODIFICATIONS), "-wt-rfcbam", "-wrs")
    return [family + suffix for family in FAMILIES for suffix in suffixes]


def graph_for(name: str) -> Graph:
    family, *suffixes = name.strip().lower().split("-")
    edits = {edit for suffix in suffixes for edit in (WRS if suffix == "wrs" else [suffix])}
    if family not in FAMILIES or not edits <= MODIFICATIONS.keys():
        near = difflib.get_close_matches(name.lower(), listed_names(), n=1)
        hint = f"did you mean {near[0]}? " if near else ""
        raise SkyspeckError(f"unknown architecture {name!r}; {hint}`skyspeck archs` lists them")
    graph = FAMILIES[family]()
    for edit, apply in MODIFICATIONS.items():
        if edit in edits:
            graph = apply(graph)
    return graph
