"""`skyspeck check`."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from skyspeck.cli.options import AsJson, Data, OutFolder, Overwrite

if TYPE_CHECKING:
    from skyspeck.datasets.statistics import ObjectSizes
    from skyspeck.jobs.check import Findings

SHOWN = 20


def command(
    data: Data,
    out: OutFolder = None,
    no_pictures: Annotated[
        bool,
        Option("--no-pictures", help="Read labels only: no near-duplicates, no contact sheet."),
    ] = False,
    strict: Annotated[
        bool, Option("--strict", help="Exit with 1 on any problem or near-duplicate.")
    ] = False,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Say what a data set holds, and what is wrong with it."""
    from skyspeck.core.progress import log
    from skyspeck.jobs.check import check_dataset

    findings = check_dataset(data, out, pictures=not no_pictures, overwrite=overwrite)
    if as_json:
        print(json.dumps(findings.to_json()))
    else:
        _print_findings(findings)
    broken = [problem for problem in findings.problems if problem.unreadable]
    if broken:
        log.error("error: %s%s", broken[0], f" (and {len(broken) - 1} more)" if broken[1:] else "")
    if broken or (strict and (findings.problems or findings.duplicates)):
        raise Exit(1)


def _print_findings(findings: "Findings") -> None:
    from skyspeck.jobs.check import PROBLEMS

    dataset = findings.dataset
    _show(f"{dataset.path}: {dataset.format}, {len(dataset.names)} classes")
    for line in dataset.terms.splitlines():
        _show(f"Terms: {line}")
    _print_counts(findings)
    if len(findings.sizes):
        _print_sizes(findings.sizes)
    for note, count in findings.notes.items():
        print(f"Note: {count:,} {note}")
    rest = f"{findings.folder / PROBLEMS} lists" if findings.folder else "--json lists"
    _print_list("Problems", findings.problems, rest)
    if findings.duplicates is not None and len(findings.splits) > 1:
        _print_list("Near-duplicates across splits", findings.duplicates, rest)
    if findings.contact_sheet:
        _show(f"\nContact sheet: {findings.contact_sheet}")


def _print_counts(findings: "Findings") -> None:
    from rich.cells import cell_len

    splits = findings.splits.values()
    rows = [
        ("images", [split.images for split in splits]),
        ("images with no box", [split.empty_images for split in splits]),
        ("ignored regions", [split.ignored_regions for split in splits]),
        ("most boxes in one image", [split.most_boxes for split in splits]),
        ("boxes", [split.boxes for split in splits]),
        *((f"  {name}", [s.classes[name] for s in splits]) for name in findings.dataset.names),
    ]
    width = max(cell_len(title) for title, _ in rows)
    print("\n" + " " * width + "".join(f"{name:>11}" for name in findings.splits))
    for title, counts in rows:
        _show(title + " " * (width - cell_len(title)) + "".join(f"{n:>11,}" for n in counts))
    print()


def _print_sizes(sizes: "ObjectSizes") -> None:
    facts = sizes.to_json()
    spread = "median {median}, 10% under {p10}, 10% over {p90}, from {min} to {max}"
    print(f"Object sizes in px: {spread.format(**facts)}")
    print("  " + ", ".join(f"{name} px: {n:,}" for name, n in facts["histogram"].items()))
    needed = facts["needed_input"]
    print(f"Input size: at least {needed} px on the long side; larger keeps more detail")
    shares = (f"{share}% at {side}" for side, share in facts["percent_under_8px_at"].items())
    print(f"  Objects under 8 px: {', '.join(shares)}")


def _print_list(title: str, items: Sequence[object], rest: str) -> None:
    print(f"\n{title}: {len(items) or 'none'}")
    for item in items[:SHOWN]:
        _show(f"  {item}")
    if len(items) > SHOWN:
        _show(f"  {rest} the other {len(items) - SHOWN:,} too")


def _show(line: str) -> None:
    """Names come from users' files, and may hold control codes or bytes that are not text."""
    print("".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in line))
