import json

import pytest

from skyspeck.models.archs import graph_for
from skyspeck.models.costs import arch_costs
from skyspeck.models.network import Network

# Measured on other implementations, which count the 16 constants of a DFL head as parameters.
PLAIN_80_CLASSES = {
    "yolov5{}": (1_872_157, 7_235_389, 21_190_557),
    "yolov5{}u": (2_654_816, 9_153_152, 25_111_456),
    "yolov5{}6": (3_246_940, 12_626_620, 35_731_932),
    "yolov5{}6u": (4_334_896, 15_309_328, 41_222_064),
    "yolov8{}": (3_157_200, 11_166_560, 25_902_640),
    "yolov9{}": (2_128_720, 7_318_368, 20_216_160),
    "yolov10{}": (2_775_520, 8_128_272, 16_576_768),
    "yolo11{}": (2_624_080, 9_458_752, 20_114_688),
    "yolo12{}": (2_602_288, 9_284_096, 20_199_168),
    "yolo26{}": (2_572_280, 10_009_784, 21_896_248),
}
CBI_3_CLASSES = {
    "yolov5n": (1_767_976, 1_858_186, 1_869_232, 1_604_626, 1_909_778, 1_297_824),
    "yolov5s": (7_027_720, 7_388_266, 7_431_568, 6_375_154, 7_593_458, 5_149_088),
    "yolov5m": (20_879_400, 21_690_506, 21_787_568, 17_133_978, 22_151_698, 11_619_766),
    "yolov5su": (9_123_353, 9_483_899, 9_527_201, 8_470_787, 9_689_091, 7_244_721),
    "yolov8s": (11_136_761, 11_497_307, 11_540_609, 9_664_995, 11_845_859, 7_740_975),
    "yolov9s": (7_288_569, 7_399_259, 7_414_401, 6_293_003, 7_517_539, 5_448_815),
    "yolov10s": (8_068_674, 8_429_220, 8_472_522, 7_476_524, 8_777_772, 6_432_120),
    "yolo11s": (9_428_953, 9_789_499, 9_838_945, 8_875_109, 10_152_387, 8_096_273),
    "yolo12s": (9_254_297, 9_582_075, 9_631_521, 8_665_355, 9_944_963, 8_619_823),
    "yolo26s": (9_950_186, 10_310_732, 10_360_178, 9_398_266, 10_673_620, 8_619_430),
}
FORMS = ("", "-cbi", "-cbi-v2", "-cbi-v3", "-cbi-v4", "-cbi-v5")


def assert_parameters(names, classes, expected):
    counts = [cost.parameters for cost in arch_costs(names, classes)]
    assert {a - b for a, b in zip(expected, counts, strict=True)} in ({0}, {16})


@pytest.mark.parametrize("pattern", PLAIN_80_CLASSES)
def test_stock_parameters(pattern):
    names = [pattern.format(size) for size in ("tsm" if "v9" in pattern else "nsm")]
    assert_parameters(names, 80, PLAIN_80_CLASSES[pattern])


@pytest.mark.parametrize("family", CBI_3_CLASSES)
def test_cbi_parameters(family):
    assert_parameters([family + form for form in FORMS], 3, CBI_3_CLASSES[family])


def test_cbi_links_every_level_of_a_p6_model():
    costs = arch_costs([f"yolov5s6u{form}" for form in FORMS[1:]], 3)
    millions = [round(cost.parameters / 1e6, 2) for cost in costs]
    assert millions == [15.78, 15.84, 14.04, 16.23, 12.44]


def test_wrs_parameters():
    assert_parameters(["yolov10n-wrs", "yolov10s-wrs"], 10, [2_819_616, 9_154_128])


@pytest.mark.parametrize(
    ("name", "gflops"),
    {
        "yolov5s": 16.43,
        "yolov5n6": 4.56,
        "yolov8n": 8.74,
        "yolo11s": 21.59,
        "yolo12n": 7.47,
    }.items(),
)
def test_gflops_of_models_that_fusing_leaves_alone(name, gflops):
    assert arch_costs([name])[0].gflops == pytest.approx(gflops, abs=0.02)


def test_the_count_is_that_of_the_network_that_trains():
    network = Network(graph_for("yolov5n6-cbi-v4-wrs"), 7)
    built = sum(weight.numel() for weight in network.parameters())
    assert arch_costs(["yolov5n6-cbi-v4-wrs"], 7)[0].parameters == built


def test_the_command(cli):
    listed = json.loads(cli("archs", "YOLOv11n", "--classes", 80, "--json").out)
    assert listed == [{"name": "yolo11n", "parameters": 2_624_064, "gflops": 6.54}]
    table = cli("archs", "yolo11n").out
    assert "2,624,064" in table and "unfused" in table
