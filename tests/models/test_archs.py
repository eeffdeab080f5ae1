import pytest

from skyspeck import SkyspeckError
from skyspeck.models.archs import graph_for, listed_names
from skyspeck.models.families import USUAL_SIZES
from skyspeck.models.graph import IMAGE, shapes


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("YOLOv11s", "yolo11s"),
        (" yolov12S-CBi ", "yolo12s-cbi"),
        ("yolo8n", "yolov8n"),
        (" Speck-N ", "speck-n"),
        ("specks", "speck-s"),
        ("speck_m-soep-wt", "speck-m-wt-soep"),
        ("yolov10n-soep-rfcbam-wt", "yolov10n-wrs"),
        ("yolov10n-wt-rfcbam-paper-soep", "yolov10n-wrs-paper"),
        ("yolo26n-wrs-cbi-v3", "yolo26n-cbi-v3-wrs"),
    ],
)
def test_spellings(typed, meant):
    assert graph_for(typed) == graph_for(meant)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("yolov9n", "unknown architecture"),
        ("speck", "with a size: speck-n, speck-s, speck-m"),
        ("speck-l", "with a size"),
        ("speck-wrs", "with a size"),
        ("speck-n-fast", "did you mean speck-n"),
        ("yolov5s-v2", "did you mean yolov5s-cbi-v2"),
        ("yolov5s-cbi-v6", "unknown architecture"),
        ("yolov5s-cbi-v22", "unknown architecture"),
        ("yolov8n-wtrfcbam", "unknown architecture"),
        ("yolov5s-cbi-v2-cbi-v3", "give one"),
        ("yolov8n-cbi-v5-wrs", "both replace the backbone's units"),
        ("yolov10n-wrs-rfcbam-paper", "two forms"),
    ],
)
def test_refusals_give_the_reason(name, cause):
    with pytest.raises(SkyspeckError, match=cause):
        graph_for(name)


def test_graphs_are_distinct_and_join_only_maps_of_one_stride():
    names = {*listed_names(), *(f"{family}-cbi-v4-wrs" for family in USUAL_SIZES)}
    graphs = [graph_for(name) for name in names]
    assert len({repr(graph) for graph in graphs}) == len(names)
    for graph in graphs:
        known, (*body, head) = shapes(graph), graph.values()
        assert all(len({known[name].stride for name in node.inputs}) == 1 for node in body)
        assert {name for node in (*body, head) for name in node.inputs} == {IMAGE, *known}


def test_cbi_gates_the_trunk_and_links_the_stages_before_that_gate():
    graph = graph_for("yolov5s-cbi")
    assert graph["trunk_cbam"].inputs == ("stage5",) and graph["pool"].inputs == ("trunk_cbam",)
    assert graph["bottom_up4"].inputs == ("neck_down4", "lateral4", "stage4")
    assert graph["bottom_up5"].inputs == ("neck_down5", "lateral5", "stage5")
    assert graph_for("yolo12n-cbi")["bottom_up5"].inputs == ("neck_down5", "trunk_cbam", "stage5")


def test_cbi_v2_shares_each_gate_and_leaves_the_trunk():
    graph = graph_for("yolov8n-cbi-v2")
    assert graph["top_down4"].inputs[1] == graph["bottom_up4"].inputs[2] == "cbam_stage4"
    assert graph["down5"].inputs == ("stage4",) and graph["trunk_cbam"].inputs == ("stage5",)


def test_the_paper_form_reaches_both_downsamplers():
    graph = graph_for("yolov10n-wrs-paper")
    assert [graph[name].args["form"] for name in ("down2", "down3")] == ["paper"] * 2
