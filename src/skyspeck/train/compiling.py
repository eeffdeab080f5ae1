"""Compiles a run's networks, when the run is long enough to repay the wait."""

import torch

from skyspeck.core.progress import log
from skyspeck.models.batch import Batch
from skyspeck.models.devices import mixed_precision
from skyspeck.train.recipe import Recipe
from skyspeck.train.step import Learner

LONG_MINUTES = 30
"""Compiling takes a few minutes, and then saves about a quarter of each step."""
PIXELS_A_MINUTE = 60 * 1000 * 640**2
"""A small network's on a fast GPU. No clock is read, so a resumed run chooses as it did before."""


def repays(recipe: Recipe, pixels: float, device: torch.device) -> bool:
    """`pixels` are all that a run of epochs will see."""
    if recipe.compile is not None:
        return recipe.compile
    return device.type == "cuda" and (recipe.minutes or pixels / PIXELS_A_MINUTE) >= LONG_MINUTES


def compile_networks(learner: Learner, example: Batch) -> None:
    """Only `forward` is replaced, so the weights keep their names. A trial shows that it works."""
    log.info("Compiling, which can take a few minutes")
    network, distiller = learner.network, learner.distiller
    networks = [network, distiller.teacher] if distiller else [network]
    statistics = [buffer.clone() for buffer in network.buffers()]
    try:
        for each in networks:
            each.forward = torch.compile(each.forward, dynamic=False)  # type: ignore[method-assign]
        # Under DistributedDataParallel it would otherwise compile again, in pieces.
        torch._dynamo.config.optimize_ddp = False
        with mixed_precision(example.images.device):
            heads = network(example.images).heads.values()
        torch.stack(
            [head.score_logits().sum() + head.sides.sum() for head in heads]
        ).sum().backward()
        if distiller:
            distiller.teach(example)
    except torch.OutOfMemoryError:
        raise
    except RuntimeError as error:
        cause = str(error).strip().partition("\n")[0]
        log.warning(f"warning: could not compile ({cause}); training goes on without")
        for each in networks:
            vars(each).pop("forward", None)
    torch._foreach_copy_(list(network.buffers()), statistics)
