"""`skyspeck demo`."""

from skyspeck.cli.detect import print_outcome
from skyspeck.cli.options import OutFolder, Overwrite


def command(out: OutFolder = None, overwrite: Overwrite = False) -> None:
    """Detect in a few synthetic scenes with the bundled sky model. Needs no data."""
    from skyspeck.jobs.demo import run_demo

    print_outcome(run_demo(out, overwrite=overwrite))
