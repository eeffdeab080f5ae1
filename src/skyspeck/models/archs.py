"""Architecture names, such as `yolov10s-wt-rfcbam`: a family and size, then modifications."""

import difflib
import itertools
import re

from skyspeck.core.errors import SkyspeckError
from skyspeck.models.families import FAMILIES, USUAL_SIZES
from skyspeck.models.graph import Graph
from skyspeck.models.modifications import CBI_FORMS, MODIFICATIONS

BUNDLES = {"wrs": ("wt", "rfcbam", "soep"), "wrs-paper": ("wt", "rfcbam-paper", "soep")}
CLASHES = {
    **dict.fromkeys(
        itertools.combinations(CBI_FORMS, 2), "each is a whole variant of CBi, so give one"
    ),
    ("cbi-v5", "wt"): "both replace the backbone's units",
    ("rfcbam", "rfcbam-paper"): "they are two forms of the same downsampler",
}
WRS_ABLATION = ("wt", "rfcbam", "soep", "wt-rfcbam", "wrs", "wrs-paper")
# Longest first, so that `cbi-v2` is not read as `cbi` and something unknown.
_KNOWN = "|".join(sorted([*MODIFICATIONS, *BUNDLES], key=len, reverse=True))
SUFFIX = re.compile(f"(?:{_KNOWN})(?=-|$)|[^-]+")


def listed_names() -> list[str]:
    """Each family plain, YOLO in each CBi form, and YOLOv10 with the WRS paper's changes."""
    names = []
    for family in USUAL_SIZES:
        suffixes = (*CBI_FORMS, *(WRS_ABLATION if family.startswith("yolov10") else ()))
        suffixes = () if family.startswith("speck") else suffixes
        names += [family, *(f"{family}-{suffix}" for suffix in suffixes)]
    return names


def usual_spelling(name: str) -> str:
    """Lower case, with the "v" that YOLOv5 to YOLOv10 have and later families lack."""
    lower = re.sub(r"^speck[ _]?(?=[a-z](-|$))", "speck-", name.strip().lower())
    return re.sub(r"^yolov(?=11|12|26)", "yolo", re.sub(r"^yolo(?=\d)", "yolov", lower))


def _family_and_suffixes(name: str) -> tuple[str, str]:
    words = name.split("-")
    length = 2 if words[0] == "speck" else 1
    return "-".join(words[:length]), "-".join(words[length:])


def graph_for(name: str) -> Graph:
    spelt = usual_spelling(name)
    family, suffixes = _family_and_suffixes(spelt)
    edits = {edit for suffix in SUFFIX.findall(suffixes) for edit in BUNDLES.get(suffix, [suffix])}
    if family.startswith("speck") and family not in FAMILIES:
        sizes = ", ".join(known for known in FAMILIES if known.startswith("speck"))
        raise SkyspeckError(f"unknown architecture {name!r}; give speck with a size: {sizes}")
    if family not in FAMILIES or not edits <= MODIFICATIONS.keys():
        own = [known for known in listed_names() if _family_and_suffixes(known)[0] == family]
        near = difflib.get_close_matches(spelt, own or listed_names(), n=1)
        hint = f"did you mean {near[0]}? " if near else ""
        raise SkyspeckError(f"unknown architecture {name!r}; {hint}`skyspeck archs` lists them")
    for (first, second), reason in CLASHES.items():
        if {first, second} <= edits:
            raise SkyspeckError(f"architecture {name!r}: {first} and {second} clash: {reason}")
    graph = FAMILIES[family]()
    for edit, apply in MODIFICATIONS.items():
        if edit in edits:
            graph = apply(graph)
    return graph
