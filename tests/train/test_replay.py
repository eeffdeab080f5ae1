"""CUDA graphs, imitated on a CPU."""

from contextlib import nullcontext
from dataclasses import replace

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from skyspeck import open_dataset
from skyspeck.distill.distiller import Distiller, Teacher
from skyspeck.distill.methods import TERMS
from skyspeck.feed.batches import Feed
from skyspeck.feed.labels import padded
from skyspeck.feed.resample import ResidentImages
from skyspeck.models.devices import on_device
from skyspeck.train import compiling, replay, step
from skyspeck.train.recipe import choose_recipe
from skyspeck.train.replay import Cuda, Stepper
from skyspeck.train.start import fresh_start
from skyspeck.train.step import Learner, pace

CPU = torch.device("cpu")
WAITS = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
EVERYTHING = "+".join(TERMS)
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


class Tape(TorchDispatchMode):
    """Like a graph, it repeats kernels on the same memory and runs none of the step's Python.

    It refuses what a capture would: reading a value, and data that is made on the host.
    """

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if op is torch.ops.aten.index.Tensor:
            waits = any(index is not None and index.dtype == torch.bool for index in args[1])
        else:
            waits = WAITS & set(op.tags) or (
                op is torch.ops.aten.lift_fresh.default and args[0].ndim
            )
        if waits or kwargs.get("device", CPU) != CPU:
            raise RuntimeError(f"{op} cannot be captured")
        result = op(*args, **kwargs)
        if not op.is_view and torch.Tag.inplace_view not in op.tags and op.namespace == "aten":
            self.calls.append(tree_map_only(torch.Tensor, torch.detach, (op, args, kwargs, result)))
        return result

    def replay(self):
        for op, args, kwargs, places in self.calls:
            results = op(*args, **kwargs)
            for place, result in zip(tree_leaves(places), tree_leaves(results), strict=True):
                if torch.is_tensor(place) and place.data_ptr() != result.data_ptr():
                    place.copy_(result)


class Imitation:
    apart = nullcontext

    def __init__(self, learner):
        self.learner, self.captures = learner, 0

    def capture(self, work):
        before = {name: tensor.clone() for name, tensor in self.learner.state().items()}
        try:
            # A tensor that is made without naming its device lands on "meta", and is refused.
            with torch.device("meta"), Tape() as tape:
                output = work()
        finally:
            self.learner.restore(before)
        self.captures += 1
        return tape.replay, output

    def send(self, array, place):
        place.copy_(torch.from_numpy(array))

    def fetch(self, output):
        return output.clone().tolist

    def forget(self):
        pass


@pytest.fixture
def build(tiny_data, monkeypatch):
    """A learner and its feed, which draws on the device."""
    monkeypatch.setattr(replay, "PLAIN_STEPS", 1)
    dataset = open_dataset(tiny_data)
    samples = dataset.split("train")

    def build(arch, recipe="default", method=None, device=CPU):
        recipe = choose_recipe(recipe, size=64, batch=2)
        start, other = (
            fresh_start(dataset, samples, arch, recipe.but(seed=seed), None, None, device)
            for seed in (0, 1)
        )
        network, card = on_device(start.network, device), start.card
        teacher = Teacher("teacher", other.network, card)
        distiller = method and Distiller(teacher, network, card.classes, method, device)
        sizes = {"side": card.window, "batch": 2, "seed": 0, "cache_gb": 1, "device": device}
        feed, spare = (Feed(samples, card.view, recipe.augmentation, **sizes) for _ in range(2))
        feed.resident = ResidentImages(feed.cache, device)
        feed.unlabelled = spare if method else None
        return Learner(network, distiller, recipe), feed

    return build


def run(stepper, buckets, spoilt=None):
    figures = []
    for number, rows in enumerate(buckets):
        prepared = stepper.feed.prepare(number)
        if number == spoilt:
            prepared.pictures["colours"][:] = torch.nan
        prepared = replace(prepared, labels=padded(prepared.labels, rows))
        numbers = pace(0.001 * (number + 1), number, number / len(buckets))
        figures.append(stepper(prepared, numbers, seed=number)())
    return torch.tensor(figures), stepper.learner.state()


@pytest.mark.parametrize(
    ("arch", "recipe", "method"),
    [
        ("speck-n", "default", EVERYTHING),
        ("yolov10n-wrs", "paper", None),
        pytest.param("yolov5n-cbi", "paper", EVERYTHING, marks=pytest.mark.slow),
        pytest.param("yolov10n", "default", EVERYTHING, marks=pytest.mark.slow),
        *(
            pytest.param(arch, "paper", None, marks=pytest.mark.slow)
            for arch in ("yolov8n", "yolov9t", "yolo11n", "yolo12n", "yolo26n")
        ),
    ],
)
def test_replayed_steps_equal_plain_ones(build, arch, recipe, method):
    buckets = [64, 96, 64, 96, 64, 64]
    expected = run(Stepper(*build(arch, recipe, method), None), buckets, spoilt=4)
    learner, feed = build(arch, recipe, method)
    stepper = Stepper(learner, feed, cuda := Imitation(learner))
    found = run(stepper, buckets, spoilt=4)
    assert stepper.graphed and cuda.captures == 2
    assert found[0].isfinite().all(1).tolist() == [True] * 4 + [False, True]
    torch.testing.assert_close(found, expected, equal_nan=True)


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_a_step_that_is_not_finite_changes_nothing(build, recipe):
    expected = run(Stepper(*build("speck-n", recipe, "akd"), None), [64])[1]
    found = run(Stepper(*build("speck-n", recipe, "akd"), None), [64, 64], spoilt=1)[1]
    # Counts of batches, and the estimates behind spectral normalisation, depend on no data.
    for name in expected:
        if not name.endswith(("num_batches_tracked", "._u", "._v")):
            assert found[name].equal(expected[name]), name


def test_a_step_that_cannot_be_captured_is_run_plainly(build, monkeypatch):
    said, plain = [], step.detection_loss
    monkeypatch.setattr(replay.log, "warning", said.append)
    monkeypatch.setattr(
        step, "detection_loss", lambda *args: plain(*args) if args[1].images.max() else {}
    )
    learner, feed = build("speck-n")
    found = run(Stepper(learner, feed, Imitation(learner)), [64] * 3)
    torch.testing.assert_close(found, run(Stepper(*build("speck-n"), None), [64] * 3))
    assert len(said) == 1 and "goes on with plain steps" in said[0]


@needs_gpu
def test_real_graphs_agree_with_plain_steps(build):
    device, results = torch.device("cuda"), []
    for graphed in (False, True):
        stepper = Stepper(*build("speck-n", "paper", EVERYTHING, device), Cuda(device), graphed)
        results.append(run(stepper, [64, 96, 64, 96, 64, 64], spoilt=4)[0])
    assert stepper.graphed
    torch.testing.assert_close(*results, rtol=0.05, atol=0.01, equal_nan=True)


def test_only_a_long_run_on_a_gpu_is_compiled_unasked():
    gpu, long, short = torch.device("cuda"), *(choose_recipe("paper", minutes=m) for m in (60, 5))
    assert compiling.repays(long, 0, gpu) and compiling.repays(choose_recipe("paper"), 1e12, gpu)
    assert not compiling.repays(short, 0, gpu) and not compiling.repays(long, 0, CPU)
    assert compiling.repays(short.but(compile=True), 0, CPU)
    assert not compiling.repays(long.but(compile=False), 0, gpu)


def refusing(graph, inputs):
    raise RuntimeError("no compiler")


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["aot_eager", refusing])
def test_compiling_changes_no_result_even_if_it_fails(build, monkeypatch, backend):
    said, compile = [], torch.compile
    monkeypatch.setattr(compiling.log, "warning", said.append)
    monkeypatch.setattr(
        torch, "compile", lambda f, **options: compile(f, backend=backend, **options)
    )
    learner, feed = build("speck-n", "paper", "wrs")
    compiling.compile_networks(learner, feed.prepare(0)())
    with torch.compiler.set_stance("fail_on_recompile"):
        found = run(Stepper(learner, feed, None), [64, 96])
    expected = run(Stepper(*build("speck-n", "paper", "wrs"), None), [64, 96])
    torch.testing.assert_close(found, expected, rtol=0.02, atol=1e-3)
    assert len(said) == (backend is refusing)
