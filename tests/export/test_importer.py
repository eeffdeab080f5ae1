"""Checkpoints here are laid out as the YOLOv5 repository's are, from weights of our own."""

import os
import pickle
import sys
import types
import zipfile

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from skyspeck import SkyspeckError, import_model
from skyspeck.models.archs import graph_for
from skyspeck.models.graph import HEAD, IMAGE
from skyspeck.models.network import Network
from skyspeck.models.weights import load_weights

ANCHORS = torch.arange(1, 19).reshape(3, 3, 2) / 4
KINDS = ("Model", "SegmentationModel", "Conv", "C3", "Bottleneck", "SPPF", "Concat", "Detect", "SE")
HOME = types.ModuleType("models.common")
vars(HOME).update({kind: type(kind, (nn.Module,), {"__module__": HOME.__name__}) for kind in KINDS})


def module(kind, **members):
    made = getattr(HOME, kind)()
    for name, member in members.items():
        setattr(made, name, member)
    return made


def foreign(block, node):
    def conv(ours):
        plain = nn.Conv2d(1, 1, 1, bias=False)
        vars(plain).update(vars(ours.conv))
        return module("Conv", conv=plain, bn=ours.norm, act=ours.activation)

    match node.block:
        case "conv":
            return conv(block)
        case "sppf":
            return module("SPPF", cv1=conv(block.entry), cv2=conv(block.exit), m=nn.MaxPool2d(5))
        case "c3":
            units = [
                module("Bottleneck", cv1=conv(first), cv2=conv(second), add=node.args["shortcut"])
                for first, second in block.units
            ]
            outer = {"cv1": block.entry, "cv2": block.bypass, "cv3": block.exit}
            return module("C3", **{k: conv(v) for k, v in outer.items()}, m=nn.Sequential(*units))
    return block


def yolov5n():
    """Our network, and a model that shares its weights."""
    torch.manual_seed(0)
    network, layers, numbers = Network(graph_for("yolov5n"), 2), [], {IMAGE: -1}
    for name, node in network.graph.items():
        sources = [numbers[source] for source in node.inputs]
        if name == HEAD:
            layer = module("Detect", m=network.heads["nms"].outputs, nc=2, f=sources)
            layer.register_buffer("anchors", ANCHORS)
        else:
            if len(sources) > 1:
                layers.append(module("Concat", f=sources))
            layer = foreign(network.nodes[name], node)
            layer.f = -1
        numbers[name] = len(layers)
        layers.append(layer)
    network(torch.rand(2, 3, 64, 64))
    return network, module("Model", model=nn.Sequential(*layers), names=["drone", "鸟"])


@pytest.fixture(scope="module")
def save(tmp_path_factory):
    def write(stored):
        with pytest.MonkeyPatch.context() as patch:
            patch.setitem(sys.modules, "models", HOME)
            patch.setitem(sys.modules, HOME.__name__, HOME)
            torch.save(stored, path := tmp_path_factory.mktemp("checkpoint") / "bést run.pt")
        return path

    return write


@pytest.fixture(scope="module")
def checkpoint(save):
    return save({"model": yolov5n()[1], "license": "AGPL-3.0", "train_args": {"imgsz": 960}})


def refusal(path):
    with pytest.raises(SkyspeckError) as caught:
        import_model(path, out := path.with_suffix(".safetensors"))
    assert not out.exists() and str(caught.value).startswith(str(path))
    return str(caught.value)


def test_weights_classes_anchors_and_settings_carry_over(save, tmp_path):
    network, model = yolov5n()
    model.half().to(memory_format=torch.channels_last)
    extras = {"best_fitness": np.ones(1), "opt": {"imgsz": [384, 512], "save_dir": tmp_path}}
    stale = module("Model")
    import_model(save({"model": stale, "ema": model, **extras}), out := tmp_path / "m.safetensors")
    imported, card = load_weights(out)
    for name, tensor in imported.state_dict().items():
        if tensor.is_floating_point():
            torch.testing.assert_close(tensor, network.state_dict()[name].float())
    assert (card.arch, card.classes, card.view.size) == ("yolov5n", ("drone", "鸟"), 512)
    pixels = ANCHORS * torch.tensor([8, 16, 32])[:, None, None]
    assert torch.equal(imported.heads["nms"].anchor_boxes, pixels)
    assert "not stated" in card.terms and str(tmp_path) not in card.model_dump_json()


def test_the_command_tells_the_licence_and_keeps_earlier_results(cli, checkpoint, tmp_path):
    out = tmp_path / "m.safetensors"
    said = cli("import", checkpoint, "--out", out).out
    assert "yolov5n, 2 classes, at 960 px" in said and "AGPL-3.0" in said
    assert "already exists" in cli("import", checkpoint, "--out", out).err
    assert cli("import", checkpoint, "--out", out, "--size", 1280, "--overwrite").code == 0
    card = load_weights(out)[1]
    assert card.view.size == 1280 and "AGPL-3.0" in card.terms
    assert "must end in .safetensors" in cli("import", checkpoint, "--out", checkpoint).err
    assert "no such file" in cli("import", tmp_path / "absent.pt", "--out", out).err


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda layers: setattr(layers[1], "act", nn.ReLU()), "layer 1 has a 'ReLU'"),
        (lambda layers: setattr(layers[1], "act", nn.Identity()), "layer 1 (Conv) differs"),
        (lambda layers: setattr(layers[2], "gate", module("SE")), "layer 2 has a 'SE'"),
        (lambda layers: setattr(layers[2].m[0], "add", False), "nearest to yolov5n, but layer 2"),
        (lambda layers: setattr(layers[3].conv, "padding", (0, 0)), "layer 3 (Conv) differs"),
        (lambda layers: setattr(layers[9], "m", nn.MaxPool2d(7)), "kernel_size is not 5"),
        (lambda layers: setattr(layers[12], "f", [-1, 5]), "not laid out"),
        (lambda layers: layers[0].bn.running_var.fill_(torch.nan), "not finite"),
        (lambda layers: setattr(layers[2], "loop", layers[2]), "layer 2 (C3) differs"),
    ],
)
def test_an_altered_network_is_refused_rather_than_misread(save, edit, cause):
    model = yolov5n()[1]
    edit(model.model)
    assert cause in refusal(save({"model": model}))


def test_other_contents_are_named(save):
    assert "SegmentationModel" in refusal(save({"model": module("SegmentationModel")}))
    assert "no Ultralytics model" in refusal(save(nn.Linear(2, 2).state_dict()))
    assert "no Ultralytics model" in refusal(save([1, 2]))


class MakesAFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_nothing_in_a_file_is_run(save, tmp_path):
    stored = {"model": yolov5n()[1], "extra": MakesAFolder(marker := tmp_path / "ran")}
    assert "mkdir', which is no part of a stock YOLO" in refusal(save(stored))
    (bare := tmp_path / "bare.pt").write_bytes(pickle.dumps(MakesAFolder(marker)))
    assert "not a PyTorch checkpoint" in refusal(bare)
    assert not marker.exists()


def test_a_truncated_or_corrupted_file(checkpoint, tmp_path):
    whole, path = checkpoint.read_bytes(), tmp_path / "broken.pt"
    middle = len(whole) // 2
    for data in (b"", whole[:middle], whole[:middle] + bytes(4096) + whole[middle + 4096 :]):
        path.write_bytes(data)
        assert "truncated or damaged" in refusal(path)


@settings(max_examples=15)
@given(st.floats(0, 0.999), st.integers(0, 255))
def test_a_changed_byte_of_the_pickle_never_escapes_as_another_error(checkpoint, place, value):
    path = checkpoint.with_name("changed.pt")
    with zipfile.ZipFile(checkpoint) as source, zipfile.ZipFile(path, "w") as changed:
        for name in source.namelist():
            data = bytearray(source.read(name))
            if name.endswith("data.pkl"):
                data[int(place * len(data))] = value
            changed.writestr(name, data)
    try:
        card = import_model(path, path.with_suffix(".safetensors"), overwrite=True)
    except SkyspeckError as error:
        assert str(error).startswith(str(path))
    else:
        assert card.arch == "yolov5n"
