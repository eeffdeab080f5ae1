"""A first result that needs no data: synthetic scenes, run through the bundled `sky` model."""

from pathlib import Path

from skyspeck.core.files import output_folder
from skyspeck.datasets.synth import make_scene
from skyspeck.infer.detector import Detector
from skyspeck.jobs.detect import DetectionRun, detect_files
from skyspeck.jobs.folder import make_subfolder
from skyspeck.media.images import write_image

SCENES = 12


def run_demo(out: str | Path | None = None, *, overwrite: bool = False) -> DetectionRun:
    """Draw a few scenes into `out/scenes`, and leave the results of `detect_files` beside them."""
    detector = Detector("sky")
    folder = output_folder(out, "demo", overwrite)
    scenes = make_subfolder(folder, "scenes")
    for seed in range(SCENES):
        write_image(scenes / f"scene-{seed + 1:02d}.jpg", make_scene(seed).pixels, quality=95)
    return detect_files(scenes, detector, folder, overwrite=True)
