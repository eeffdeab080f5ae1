from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skyspeck import SkyspeckError
from skyspeck.media.address import parse_address
from skyspeck.media.streams import SCHEMES


@pytest.mark.parametrize(
    ("text", "name"),
    [
        (
            " RTSP://me:p@ss@cam:554/Streaming/Channels/101\n",
            "rtsp://cam:554/Streaming/Channels/101",
        ),
        ("http://[::1]:81/video.cgi?user=me&pwd=secret#x", "http://[::1]:81/video.cgi"),
        ("http://cam/video.cgi?pwd=p@ss", "http://..."),
        ("rtsp://cam/h264/user=me_password=secret_channel=1/a.sdp", "rtsp://cam/h264/..."),
        ("rtsps://cam:7441/5nPr7RCmueGTKMP7?enableSrtp", "rtsps://cam:7441/..."),
    ],
)
def test_a_name_keeps_only_what_is_no_secret(text, name):
    address = parse_address(text, SCHEMES, "it")
    assert address.name == name and address.url[6:] == text.strip()[6:]
    assert address.url not in repr(address)


@given(st.text("/?#@:=&%[] 1aé", max_size=6), st.text("/?#@:=&%[] 1aé", max_size=6))
def test_no_password_is_ever_shown(before, after):
    password = f"{before}SECRET{after}"
    for text in (f"rtsp://me:{password}@cam/live", f"http://cam/live?token={password}"):
        try:
            shown = repr(parse_address(text, SCHEMES, "it"))
        except SkyspeckError as error:
            shown = repr(error) + repr(error.__context__)
        assert "secret" not in shown.lower()
    escaped = f"rtsp://me:{quote(password, safe='')}@cam/live"
    assert parse_address(escaped, SCHEMES, "it").name == "rtsp://cam/live"
