"""`skyspeck archs`."""

import json
from dataclasses import asdict
from typing import Annotated

from typer import Argument, Option

from skyspeck.cli.options import AsJson
from skyspeck.core.errors import require_torch


def command(
    names: Annotated[list[str] | None, Argument(help="Default: all that are listed.")] = None,
    classes: Annotated[int, Option(min=1, max=100_000)] = 80,
    as_json: AsJson = False,
) -> None:
    """List architectures with their parameters and GFLOPs."""
    require_torch("building architectures")
    from skyspeck.models.costs import arch_costs

    costs = arch_costs(names or (), classes)
    if as_json:
        print(json.dumps([asdict(cost) for cost in costs]))
        return
    print(f"{'name':28}{'parameters':>12}{'GFLOPs':>9}")
    for cost in costs:
        print(f"{cost.name:28}{cost.parameters:12,}{cost.gflops:9.2f}")
    print(
        f"\nThe training model with {classes} classes: unfused, with every head. GFLOPs are twice\n"
        "the multiply-adds of convolutions and attention at 640x640."
    )
