"""A stand-in model, and real camera and webhook servers on loopback."""

import base64
import json
import re
import socket
import struct
import threading
import time
from contextlib import suppress
from fractions import Fraction
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest

from skyspeck import Detector, ModelCard
from skyspeck.core.card import View

WIDTH, HEIGHT, RATE, STRIDE = 160, 96, 25, 8
LOGIN = "admin:s3cr@t/pw"


class Spots:
    """A back end that takes red spots for its first class, and green ones for its second."""

    def __init__(self, names, delay):
        view = View(size=WIDTH, min_scale=1, max_scale=1)
        self.card = ModelCard(arch="spots", graph={}, classes=names, strides=(STRIDE,), view=view)
        self.delay = delay

    def __call__(self, batch, many):
        time.sleep(self.delay)
        count, rows, columns = len(batch), batch.shape[1] // STRIDE, batch.shape[2] // STRIDE
        logits = np.full((count, rows, columns, 2), -20, np.float32)
        distances = np.ones((count, rows, columns, 4), np.float32)
        for number, pixels in enumerate(batch):
            for kind in range(2):
                spots = np.uint8(cv2.subtract(pixels[..., kind], pixels[..., 1 - kind]) > 80)
                for left, top, wide, tall, _ in cv2.connectedComponentsWithStats(spots)[2][1:]:
                    row, column = (top + tall // 2) // STRIDE, (left + wide // 2) // STRIDE
                    x, y = (column + 0.5) * STRIDE, (row + 0.5) * STRIDE
                    reach = [x - left, y - top, left + wide - x, top + tall - y]
                    logits[number, row, column, kind] = 2
                    distances[number, row, column] = np.divide(reach, STRIDE)
        return logits.reshape(count, -1, 2), distances.reshape(count, -1, 4)


@pytest.fixture
def spots():
    return lambda names=("drone", "bird"), delay=0: Detector(Spots(names, delay))


def draw(drone=None, bird=None, size=(WIDTH, HEIGHT)):
    """A frame with 8 px objects at these top left corners."""
    pixels = np.full((size[1], size[0], 3), 60, np.uint8)
    for corner, ink in ((drone, (240, 20, 20)), (bird, (20, 240, 20))):
        if corner:
            pixels[corner[1] : corner[1] + 8, corner[0] : corner[0] + 8] = ink
    return pixels


@pytest.fixture
def scene():
    return draw


class Camera:
    """Serves what it sees now, over `rtsp`, or over HTTP as `ts` or `mjpeg`. It wants a password.

    Each frame has its number in binary along its bottom edge.
    """

    def __init__(self, kind, tls=None):
        self.kind, self.tls, self.port, self.began = kind, tls, 0, time.monotonic()
        self.stalled, self.connections = False, []
        self.start()
        scheme = ("rtsp" if kind == "rtsp" else "http") + "s" * bool(tls)
        self.name = f"{scheme}://127.0.0.1:{self.port}/live"
        self.url = self.name.replace("//", "//admin:s3cr%40t%2Fpw@") + "?token=t0k3n"

    def start(self):
        self.listener = socket.create_server(("127.0.0.1", self.port))
        self.port = self.listener.getsockname()[1]
        threading.Thread(target=self._accept, args=[self.listener], daemon=True).start()

    def stop(self):
        for each in (self.listener, *self.connections):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def now(self):
        return int((time.monotonic() - self.began) * RATE)

    @staticmethod
    def number(pixels):
        return sum(1 << bit for bit in range(16) if pixels[-4, 8 * bit + 4, 2] > 128)

    def _accept(self, listener):
        with suppress(OSError):
            while True:
                peer = listener.accept()[0]
                threading.Thread(target=self._serve, args=[peer], daemon=True).start()

    def _serve(self, peer):
        with suppress(OSError, av.FFmpegError), peer:
            peer = self.tls.wrap_socket(peer, server_side=True) if self.tls else peer
            self.connections.append(peer)
            with peer, peer.makefile("rb") as reader:
                while request := b"".join(iter(lambda: reader.readline().lstrip(b"\r\n"), b"")):
                    (self._rtsp if self.kind == "rtsp" else self._http)(peer, request.decode())

    def _frames(self):
        number = -1
        while True:
            time.sleep(0.005)
            if not self.stalled and self.now() > number:
                number = self.now()
                pixels = draw(drone=(20 + abs(number % 200 - 100), 30))
                pixels[-8:, :128] = np.repeat(number >> np.arange(16) & 1, 8)[:, None] * 255
                frame = av.VideoFrame.from_ndarray(pixels, format="rgb24")
                frame.pts, frame.time_base = number, Fraction(1, RATE)
                yield frame

    @staticmethod
    def _prepare(encoder):
        encoder.width, encoder.height, encoder.pix_fmt = WIDTH, HEIGHT, "yuv420p"
        encoder.time_base = Fraction(1, RATE)
        encoder.options = {"tune": "zerolatency", "preset": "ultrafast", "g": "10", "threads": "1"}

    def _http(self, peer, request):
        if base64.b64encode(LOGIN.encode()).decode() not in request:
            peer.sendall(b'HTTP/1.0 401 No\r\nWWW-Authenticate: Basic realm="cam"\r\n\r\n')
            raise ConnectionError
        if self.kind == "mjpeg":
            peer.sendall(b"HTTP/1.0 200 OK\r\n")
            peer.sendall(b"Content-Type: multipart/x-mixed-replace; boundary=frame\r\n\r\n")
            for frame in self._frames():
                jpeg = cv2.imencode(".jpg", frame.to_ndarray(format="bgr24"))[1].tobytes()
                head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
                peer.sendall(head.encode() + jpeg + b"\r\n")
        peer.sendall(b"HTTP/1.0 200 OK\r\nContent-Type: video/mp2t\r\n\r\n")
        sent = []
        with av.open(SimpleNamespace(write=sent.append), "w", "mpegts") as container:
            stream = container.add_stream("libx264", RATE)
            self._prepare(stream.codec_context)
            for frame in self._frames():
                container.mux(stream.encode(frame))
                peer.sendall(b"".join(sent))
                sent.clear()

    def _rtsp(self, peer, request):
        def reply(*headers, status="200 OK", body=""):
            sequence = re.search(r"CSeq: \d+", request)[0]
            head = [f"RTSP/1.0 {status}", sequence, *headers, f"Content-Length: {len(body)}"]
            peer.sendall("\r\n".join([*head, "", body]).encode())

        method = request.split()[0]
        if base64.b64encode(LOGIN.encode()).decode() not in request:
            return reply('WWW-Authenticate: Basic realm="cam"', status="401 Unauthorized")
        if method == "DESCRIBE":
            media = "m=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\na=control:video\r\n"
            return reply("Content-Type: application/sdp", body=f"v=0\r\ns=cam\r\nt=0 0\r\n{media}")
        reply("Session: 1", "Transport: RTP/AVP/TCP;unicast;interleaved=0-1")
        if method != "PLAY":
            return None
        encoder, sequence = av.CodecContext.create("libx264", "w"), 0
        self._prepare(encoder)
        for frame in self._frames():
            for packet in encoder.encode(frame):
                units = re.split(rb"\0?\0\0\x01", bytes(packet))[1:]
                for unit in units:
                    sequence, kind = sequence + 1, 96 | 128 * (unit is units[-1])
                    head = struct.pack(">BBHII", 128, kind, sequence, frame.pts * 90000 // RATE, 1)
                    peer.sendall(b"$\0" + struct.pack(">H", len(head + unit)) + head + unit)
        return None


@pytest.fixture
def camera():
    started = []
    yield lambda *args: started.append(Camera(*args)) or started[-1]
    for each in started:
        each.stop()


@pytest.fixture
def web():
    """An HTTP server. It serves `files`, and `answer(event)` gives the status for a POST."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            site.posts.append((self.path, self.headers["Authorization"], event))
            self._reply(site.answer(event), b"")

        def do_GET(self):
            body = site.files.get(self.path.partition("?")[0])
            self._reply(200 if body else 404, body() if callable(body) else body or b"")

        def _reply(self, status, body):
            with suppress(OSError):
                self.send_response(status)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        site = SimpleNamespace(url=url, posts=[], files={}, answer=lambda event: 200)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield site
        server.shutdown()
