"""Exports both sides' models for the detection benchmarks, once, into a folder that is kept."""

import argparse
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from measure import PEER_SCRIPT, SKYSPECK, measure


@dataclass
class Models:
    data: Path
    checkpoint: Path
    python: str
    folder: Path

    @staticmethod
    def add_arguments(parser: argparse.ArgumentParser) -> None:
        parser.add_argument("data", type=Path, help="VisDrone, with its validation images as JPEG")
        parser.add_argument("checkpoint", type=Path, help="weights trained with Ultralytics")
        parser.add_argument("--peer-python", type=os.path.abspath, required=True)
        parser.add_argument("--work", type=Path, default=Path("runs/benchmark"))

    @classmethod
    def of(cls, args: argparse.Namespace) -> "Models":
        args.work.mkdir(parents=True, exist_ok=True)
        return cls(args.data, args.checkpoint, args.peer_python, args.work.resolve())

    def theirs(self, shape: tuple[int, int], batch: int, arch: str | None = None) -> Path:
        """An OpenVINO export of the checkpoint, or of an untrained `arch`."""
        home = self.folder / f"{arch or 'peer'}-{shape[0]}x{shape[1]}-{batch}"
        if not any(home.glob("*_openvino_model/metadata.yaml")):
            home.mkdir(exist_ok=True)
            source = f"{arch}.yaml" if arch else shutil.copyfile(self.checkpoint, home / "peer.pt")
            measure(self.python, PEER_SCRIPT, "export", source, *shape, batch, cwd=home)
        return next(home.glob("*_openvino_model"))

    def ours(self, int8: bool = False) -> Path:
        """The checkpoint after `import` and `export`."""
        weights = self.folder / "same.safetensors"
        exported = self.folder / ("int8.onnx" if int8 else "float.onnx")
        if not weights.exists():
            measure(*SKYSPECK, "import", self.checkpoint, "--out", weights)
        if not exported.exists():
            options = ("--int8", "--data", self.data) if int8 else ()
            measure(*SKYSPECK, "export", weights, "--out", exported, *options)
        return exported
