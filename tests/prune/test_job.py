import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skyspeck import Detector, SkyspeckError, prune_model, train_model
from skyspeck.cli.prune import parse_share
from skyspeck.core.card import View
from skyspeck.models.archs import graph_for
from skyspeck.models.network import Network
from skyspeck.models.transfer import transfer
from skyspeck.models.weights import load_weights, save_weights

OWN_WAYS = {"view": View(size=96, min_scale=0.75), "nms_iou": 0.7, "runners_up": False}


@pytest.fixture(scope="module")
def weights(tiny_data, tmp_path_factory):
    out = tmp_path_factory.mktemp("whole")
    best = train_model(tiny_data, "speck-n", out, epochs=1, crop=64, batch=4, device="cpu").best
    network, card = load_weights(best)
    save_weights(best, network, card.but(**OWN_WAYS))
    return best


@pytest.fixture(scope="module")
def done(weights, tiny_data, tmp_path_factory):
    out = tmp_path_factory.mktemp("pruned")
    return prune_model(weights, tiny_data, out, flops=0.5, epochs=1, batch=4, device="cpu")


def test_each_step_is_measured_and_the_result_runs(done, tiny_data):
    figures = json.loads((done.run.folder / "pruning.json").read_text())
    original, pruned, recovered = (figures[name] for name in ("original", "pruned", "recovered"))
    assert 0.4 < pruned["GFLOPs"] / original["GFLOPs"] <= 0.5
    assert recovered["MB"] < original["MB"] and recovered["ms"] > 0
    assert "AP 16 to 32 px" in str(done.steps)
    card = load_weights(done.run.last)[1]
    assert card.arch == "speck-n-pruned" and card.training["teacher"]["arch"] == "speck-n"
    photo = next(tiny_data.rglob("*.jpg"))
    assert len(Detector(done.run.onnx, conf=0)(photo)) > 0


def test_every_step_sees_pictures_and_picks_boxes_as_the_original_does(done):
    for file in (done.run.folder / "pruned.safetensors", done.run.last, done.run.onnx):
        card = Detector(file).card
        assert {name: getattr(card, name) for name in OWN_WAYS} == OWN_WAYS


def test_the_result_fine_tunes_to_other_classes(done, tiny_data, tmp_path):
    data = tmp_path / "other.yaml"
    data.write_text(f"path: {tiny_data}\ntrain: images/train\nval: images/val\nnames: [a,b,c,d,e]")
    run = train_model(data, out=tmp_path / "tuned", init=done.run.best, epochs=1, crop=64, batch=4)
    tuned, card = load_weights(run.best)
    assert len(card.classes) == 5
    assert tuned.channels == load_weights(done.run.best)[0].channels


def test_class_towers_keep_their_width_for_fewer_classes(done):
    graph = dict(graph_for("yolov8n"))
    graph["head"] = graph["head"].but(widths={"nms.classes.0.0.conv": 80})
    many, few = Network(graph, 80), Network(graph, 2)
    card = load_weights(done.run.best)[1]
    transfer(many, card, few, ("a", "b"))
    name = "heads.nms.classes.0.0.conv.weight"
    assert few.state_dict()[name].equal(many.state_dict()[name])


def test_a_recovery_resumes_and_extends(cli, done, weights, tiny_data):
    steps = load_weights(done.run.last)[1].training["steps"]
    command = "prune", weights, "--data", tiny_data, "--out", done.run.folder, "--resume"
    assert "another --flops" in cli(*command, "--flops", "40%").err
    finished = cli(*command, "--flops", "50%", "--epochs", 2, "--json")
    assert "recovered" in json.loads(finished.out)
    assert load_weights(done.run.last)[1].training["steps"] == 2 * steps


def test_a_pruned_model_prunes_again_without_recovery(done, tiny_data, tmp_path):
    again = prune_model(done.run.best, tiny_data, tmp_path, flops=0.7, epochs=0)
    assert list(again.steps) == ["original", "pruned"]
    assert again.steps["pruned"].gflops <= 0.7 * done.steps["pruned"].gflops
    assert Detector(again.run.onnx).card == load_weights(again.run.best)[1]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--flops 2", "share to keep"),
        ("--flops 0.001", "cannot go below"),
        ("--flops 0.5 --epochs 1 --minutes 1", "not both"),
        ("--flops 0.5 --distill magic", "unknown distillation method"),
        ("--flops 0.5 --data other.yaml", "its classes are not"),
        ("--flops 0.5 --out .", "not empty"),
    ],
)
def test_a_mistake_leaves_nothing(cli, weights, tiny_data, tmp_path, monkeypatch, options, cause):
    other = tmp_path / "other.yaml"
    other.write_text(f"path: {tiny_data}\ntrain: images/train\nval: images/val\nnames: [a,b,c,d]")
    monkeypatch.chdir(tmp_path)
    finished = cli("prune", weights, "--data", tiny_data, *options.split())
    assert finished.code != 0 and cause in finished.err
    assert list(tmp_path.iterdir()) == [other]


@pytest.mark.parametrize("text", ["0.5", ".5", "0,5", "50%", " 50 % ", "50", "1/2", "0.5x"])
def test_ways_to_write_a_half(text):
    assert parse_share(text) == 0.5


@given(st.text("0123456789.,%/x -e", max_size=6))
def test_any_text_is_a_share_or_is_refused(text):
    try:
        assert 0 < parse_share(text) < 1
    except SkyspeckError as error:
        assert "--flops" in str(error)
