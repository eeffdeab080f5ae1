import cv2
import numpy as np
import pytest
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from skyspeck import Detector, ModelCard
from skyspeck.core.card import View
from skyspeck.infer.decode import anchor_table


class RedPatches:
    """A stand-in network that finds every patch whose red is bright."""

    def __init__(self, tile):
        view = View(size=1, min_scale=1, tile=tile)
        self.card = ModelCard(arch="", graph={}, classes=("thing",), strides=(8, 32), view=view)
        self.calls = 0

    def __call__(self, pixels, many):
        self.calls += 1
        anchors = anchor_table(*pixels.shape[1:3], self.card.strides)
        logits = np.full((1, len(anchors), 1), -9, np.float32)
        distances = np.zeros((1, len(anchors), 4), np.float32)
        patches = cv2.connectedComponentsWithStats(np.uint8(pixels[0, ..., 0] > 200))[2][1:, :4]
        for index, (left, top, width, height) in enumerate(patches):
            x, y, stride = anchors[index]
            logits[0, index] = 2
            distances[0, index] = [x - left, y - top, left + width - x, top + height - y] / stride
        return logits, distances


@pytest.fixture
def network():
    return RedPatches(tile=256)


@pytest.fixture
def detector(network):
    return Detector(network)


@pytest.fixture
def photo(tmp_path):
    """Saves a 400x300 photo with one object at (300, 150), taken 100 m above 47.5 N, 8.25 W."""

    def save(name="a.jpg", *, main=(), gps=(), lens=(), size=(400, 300), as_elements=False, **dji):
        tags = Image.Exif()
        tags.update(main)
        place = {1: "N", 2: (47.0, 30.0, 0.0), 3: "W", 4: (8.0, 15.0, 0.0), GPS.GPSAltitude: 600.0}
        tags[IFD.GPSInfo] = {key: value for key, value in (place | dict(gps)).items() if value}
        optics = {Base.FocalLengthIn35mmFilm: 24, Base.ExifImageWidth: 400}
        tags[IFD.Exif] = optics | {Base.ExifImageHeight: 300} | dict(lens)
        usual = {"RelativeAltitude": "+100.0", "GimbalYawDegree": "+90", "GimbalPitchDegree": "-90"}
        form = "<drone-dji:{0}>{1}</drone-dji:{0}>" if as_elements else 'drone-dji:{0}="{1}"'
        xmp = " ".join(form.format(*tag) for tag in (usual | dji).items())
        pixels = np.zeros((size[1], size[0], 3), np.uint8)
        pixels[144:156, 294:306] = 255
        Image.fromarray(pixels).save(tmp_path / name, exif=tags, xmp=xmp.encode(), quality=98)
        return tmp_path / name

    return save
