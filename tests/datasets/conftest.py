import json

import numpy as np
import pytest
from PIL import Image

from skyspeck.media.video import VideoWriter


@pytest.fixture
def tree(tmp_path):
    """Write files from {path: content}. An image takes a size, and a video a number of frames."""

    def write(files, root="data"):
        for name, content in files.items():
            path = tmp_path / root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, tuple):
                Image.new("RGB", content).save(path)
            elif isinstance(content, int):
                with VideoWriter(path) as video:
                    for index in range(content):
                        video.write(np.zeros((50, 100, 3), np.uint8), index / 30)
            elif isinstance(content, bytes):
                path.write_bytes(content)
            else:
                text = content if isinstance(content, str) else json.dumps(content)
                path.write_bytes(text.encode())
        return tmp_path / root

    return write


@pytest.fixture
def contents():
    """For each sample of a split, its boxes as [class name, x1, y1, x2, y2]."""

    def read(dataset, split="train"):
        return [
            [
                [dataset.names[label], *box]
                for label, box in zip(
                    s.classes, s.boxes.astype(float).round(2).tolist(), strict=True
                )
            ]
            for s in dataset.split(split)
        ]

    return read
