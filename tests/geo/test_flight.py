import pytest
from hypothesis import given
from hypothesis import strategies as st

from skyspeck.geo import Flight, Overrides, Pose
from skyspeck.geo.srt import parse_cues

BRACKETS = "[focal_len: 24.00] [latitude: 10.5] [longitude: -20.25] [rel_alt: 30.0 abs_alt: 130.0]"
RTK = (
    "F/4, GPS (-20.25, 10.5, 15), HOME (-21.0, 11.0, 5.0m), D 9.0m, H 30.00m, H.S 7.00m/s, "
    "F.PRY (1.0°, 2.0°, 3.0°), G.PRY (-60.0°, 0.5°, 45.0°)"
)


def subtitles(*bodies):
    timing = "{0}\n00:00:{0:02d},000 --> 00:00:{1:02d},000\n{2}\n\n"
    return "".join(timing.format(n, n + 1, body) for n, body in enumerate(bodies))


def pose_of(body, order=None):
    return parse_cues(subtitles(body), order)[0].pose


def flight(tmp_path, *bodies, **overrides):
    (tmp_path / "a.b.Srt").write_text(subtitles(*bodies), encoding="utf-8")
    return Flight.beside(tmp_path / "a.b.mp4", Overrides(**overrides))


@pytest.mark.parametrize(
    ("body", "known"),
    [
        (BRACKETS, {"height": 30, "altitude": 130, "focal": 24}),
        (RTK, {"height": 30, "pitch": -60, "roll": 0.5, "yaw": 45}),
        ("HOME(-21.0,11.0) 2020.1.2 10:00:00\nGPS(-20.25,10.5,16) BAROMETER:30.0", {"height": 30}),
        ("GPS(-20.25,10.5,16) Hb:30.0 Hs:1.0", {"height": 30}),
        ("GPS(10.5,-20.25,7.0M) BAROMETER:30.0M", {"height": 30}),
        ("GPS (-20.25, 10.5, 17), D 5.0ft, H 100.00ft, H.S n/a", {"height": 30.48}),
        (
            "[focal_len : 280] [latitude : 10.5] [longtitude : -20.25] [altitude: 130.0]",
            {"altitude": 130, "focal": 28},
        ),
        (
            "[focal_len: 162.00] [dzoom_ratio: 1.00], [latitude: 10.5] [longitude: -20.25] "
            "[gb_yaw: 45.0 gb_pitch: -60.0 gb_roll: 0.0] [eis: close]",
            {"focal": 162, "yaw": 45, "pitch": -60, "roll": 0},
        ),
        (
            f"{BRACKETS} [dzoom_ratio: 10000, delta:0]",
            {"height": 30, "altitude": 130, "focal": 24},
        ),
        (f"{BRACKETS} [dzoom_ratio: 20000, delta:0]", {"height": 30, "altitude": 130}),
        (f"{BRACKETS} [eis: normal]", {"height": 30, "altitude": 130}),
    ],
)
def test_each_dialect(body, known):
    assert pose_of(body) == Pose(10.5, -20.25, **known)


@pytest.mark.parametrize(
    "body",
    [
        "[latitude: 0.000000] [longitude: 0.000000] [rel_alt: 1.0 abs_alt: 9.0]",
        "HOME(8.0,47.0)\nGPS(N/A,N/A,0) BAROMETER:1.0",
        "GPS(47.0,149.0,16) BAROMETER:1.0",
        "[latitude: 47,5] [longitude: 8,5]",
        "GPS(8,5,47,5,16)",
        "Good morning.",
    ],
)
def test_no_fix_gives_no_pose(body):
    assert pose_of(body) is None


def test_the_order_can_be_given():
    assert pose_of("GPS(47.0,149.0,16)", "lat-lon") == Pose(47, 149)
    assert pose_of("GPS(8.0,47.0,0.0M)", "lon-lat") == Pose(47, 8)


@pytest.mark.parametrize("body", [BRACKETS, RTK, "GPS(-20.25,10.5,16) BAROMETER:30.5 "])
def test_a_file_cut_anywhere_gives_no_wrong_value(body):
    text, whole = subtitles(body), pose_of(body).to_json(4, 3)
    for length in range(len(text)):
        for cue in parse_cues(text[:length]):
            assert cue.pose is None or cue.pose.to_json(4, 3).items() <= whole.items()


@given(st.integers(0, 200), st.text("0123456789.,:-()[] \nnaife", max_size=6))
def test_damage_never_raises_or_leaves_the_earth(at, junk):
    text = subtitles(RTK, BRACKETS)
    for cue in parse_cues(text[:at] + junk + text[at + 2 :]):
        assert cue.pose is None or (abs(cue.pose.lat) <= 90 and abs(cue.pose.lon) <= 180)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_as_windows_saves_it(tmp_path, encoding):
    (tmp_path / "a.SRT").write_text(subtitles(RTK), encoding=encoding, newline="\r\n")
    assert Flight.beside(tmp_path / "a.MP4").pose_at(0) == pose_of(RTK)
    assert Flight.beside(tmp_path / "b.MP4") is None


def test_poses_are_interpolated_the_short_way_and_never_into_a_gap(tmp_path):
    entry = "GPS ({}, {}, 9), H {}m, G.PRY (-90.0°, 0.0°, {}°)".format
    found = flight(
        tmp_path, entry(179.9998, 1, 10, 170), entry(-179.9998, 1.0004, 30, -170), entry(0, 0, 0, 0)
    )
    camera = found.pose_at(0.75).to_json(4, 3)
    assert [camera[key] for key in ("lat", "lon", "height", "yaw")] == [1.0003, -179.9999, 25, -175]
    assert found.pose_at(0.9995) == found.pose_at(1.9) == found.cues[1].pose
    assert found.pose_at(2.5) is found.pose_at(9) is None


def test_a_half_roll_at_straight_down_is_not_interpolated(tmp_path):
    entry = "GPS (8.0, 47.0, 9), H 9.0m, G.PRY (-90.0°, {}°, {}°)".format
    pose = flight(tmp_path, entry(0, 10), entry(180, -170)).pose_at(0.5)
    assert (pose.yaw, pose.roll) == (10, 0)


def test_a_given_field_of_view_ends_with_a_zoom(tmp_path):
    found = flight(tmp_path, BRACKETS, f"{BRACKETS} [dzoom_ratio: 2.00]", fov=60, height=12)
    assert (found.pose_at(0).fov, found.pose_at(0).height) == (60, 12)
    assert "fov" in found.pose_at(1).missing


def test_entries_without_timing_lines_go_by_their_clock():
    entry = "{0}\n2020.01.01 10:00:{0}9,500,100\n[latitude : {0}.5] [longtitude : 8.5]\n\n".format
    assert [(c.start, c.pose.lat) for c in parse_cues(entry(1) + entry(2))] == [(0, 1.5), (10, 2.5)]


def test_real_files_place_the_aircraft_in_the_right_country(shared):
    places = {
        "matrice_300": (37, -6),
        "mavic_mini": (48, -122),
        "mavic_pro": (-20, 149),
        "old_format": (-20, 149),
        "mavic_2_style": (-20, 149),
        "mavic_pro_buggy": (42, -1),
        "broken_incomplete": (-35, -58),
        "p4_rtk": (-34, -59),
        "mix_p4rtk_mavic2pro": (-35, -59),
        "mavic_2pro_new_first300": (-35, -60),
        "MAVIC3_first300": (3, -3),
        "air2s": (41, 2),
        "Avata360": (53, 6),
        "Mini5PRO": (53, 6),
        "neo2": (46, 14),
        "neo2_nogps": (33, -85),
    }
    found = {
        path.stem: {(round(c.pose.lat), round(c.pose.lon)) for c in Flight(path).cues if c.pose}
        for path in (shared / "data/formats/dji_srt").rglob("*.[sS][rR][tT]")
    }
    assert found == {name: {place} for name, place in places.items()} | {"mavic_air": set()}
