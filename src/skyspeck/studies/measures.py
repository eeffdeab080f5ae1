"""The figures of one model or result file, by column name."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from skyspeck.datasets.text import read_json
from skyspeck.evaluate import ProtocolName
from skyspeck.evaluate.evaluation import Evaluation
from skyspeck.export.measure import latency
from skyspeck.infer.detector import Detector
from skyspeck.jobs.evaluate import score_dataset
from skyspeck.models.costs import arch_costs
from skyspeck.models.devices import choose_device
from skyspeck.studies.trials import write_json
from skyspeck.train.folder import Run

Figures: TypeAlias = dict[str, float]

MEASURES = "measures.json"


@dataclass(frozen=True)
class Examiner:
    """Scores everything in a table in one way: as `skyspeck eval` does."""

    data: Path
    split: str
    protocol: ProtocolName
    tests: Mapping[str, tuple[Path, str]]
    """Further data sets by name, each with the split to score."""
    device: str | None

    def of_results(self, results: Path) -> Figures:
        return _accuracy(
            score_dataset(self.data, results=results, split=self.split, protocol=self.protocol)
        )

    def of_run(self, run: Run) -> Figures:
        """Each data set is scored once; the run's folder keeps the figures."""
        figures = self._remembered(run, self.data, self.split)
        for name, (data, split) in self.tests.items():
            on_test = self._remembered(run, data, split)
            # A threshold chosen on the test set would flatter the model there.
            for column, key in {"P": "own P", "R": "own R", "AP50": "AP50", "ms": "ms"}.items():
                figures[f"{column} on {name}"] = on_test[key]
        return figures

    def _remembered(self, run: Run, data: Path, split: str) -> Figures:
        path, device = run.folder / MEASURES, choose_device(self.device)
        known = read_json(path) if path.exists() else {}
        key = f"{data.resolve()}, {split}, {self.protocol}, {device}"
        if key not in known:
            model = run.onnx if device.type == "cpu" else run.best
            known[key] = self._measure(Detector(model, device=str(device)), data, split)
            write_json(path, known)
        return dict(known[key])

    def _measure(self, detector: Detector, data: Path, split: str) -> Figures:
        evaluation = score_dataset(data, detector, split=split, protocol=self.protocol)
        card, own = detector.card, evaluation.scores.at(detector.conf)
        (cost,) = arch_costs([card.arch], len(card.classes))
        return _accuracy(evaluation) | {
            "own P": own.precision,
            "own R": own.recall,
            "params": cost.parameters / 1e6,
            "GFLOPs": cost.gflops,
            "ms": latency(detector, evaluation.samples),
        }


def _accuracy(evaluation: Evaluation) -> Figures:
    scores = evaluation.scores
    by_class = {f"AP50 of {part.name}": part.ap50 for part in scores.classes}
    whole = {"P": scores.precision, "R": scores.recall, "AP50": scores.ap50, "AP": scores.ap}
    return whole | {name: value for name, value in by_class.items() if value is not None}
