"""A client that sends whatever frames it is told to, without TLS."""

import socket

from hpack import Decoder, Encoder
from hyperframe import frame


class Client:
    def __init__(self, port=80, host="api.test"):
        self.host, self.id = host, -1
        self.encoder, self.decoder = Encoder(), Decoder()
        self.socket = socket.create_connection((host, port))
        self.input = self.socket.makefile("rb")
        self.socket.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame.SettingsFrame().serialize())

    def send(self, *frames):
        self.socket.sendall(b"".join(one.serialize() for one in frames))

    def fields(self, fields, end=True):
        block = self.encoder.encode(fields, huffman=False)
        first, *rest = (block[at:at + 16384] for at in range(0, len(block), 16384))
        frames = [frame.HeadersFrame(self.id, first, flags=["END_STREAM"] * end),
                  *(frame.ContinuationFrame(self.id, piece) for piece in rest)]
        frames[-1].flags.add("END_HEADERS")
        self.send(*frames)

    def request(self, path="/", *fields, method="GET", authority=None, end=True):
        self.id += 2
        self.fields([(":method", method), (":scheme", "http"), (":authority", authority or self.host),
                     (":path", path), *fields], end)

    def data(self, data, end=True):
        self.send(frame.DataFrame(self.id, data, flags=["END_STREAM"] * end))

    def cancel(self):
        self.send(frame.RstStreamFrame(self.id, 8))

    def answer(self):
        """The next status, or "reset CODE" or "goaway CODE"."""
        while True:
            one, size = frame.Frame.parse_frame_header(memoryview(self.input.read(9)))
            one.parse_body(memoryview(self.input.read(size)))
            if isinstance(one, frame.SettingsFrame) and "ACK" not in one.flags:
                self.send(frame.SettingsFrame(flags=["ACK"]))
            elif isinstance(one, frame.HeadersFrame):
                return dict(self.decoder.decode(one.data))[":status"]
            elif isinstance(one, frame.RstStreamFrame) and one.error_code:
                return f"reset {one.error_code}"
            elif isinstance(one, frame.GoAwayFrame):
                return f"goaway {one.error_code}"
