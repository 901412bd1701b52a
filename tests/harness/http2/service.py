#!/usr/bin/python3
"""Services that speak HTTP/2, beside those of ../service.py and with the same argument.

    9443   with TLS, and HTTP/1.1 for whoever offers nothing else    9080   without TLS
    50443  gRPC with TLS                                             50080  without
"""

import base64
import hashlib
import json
import socketserver
import ssl
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
from h2 import config, connection, errors, events

DIRECTORY = sys.argv[1]
seen = set()


def note(**entry):
    with open(f"{DIRECTORY}/requests.jsonl", "a") as log:
        log.write(json.dumps(entry) + "\n")


def is_first(path):
    return path not in seen and not seen.add(path)


class Service(socketserver.BaseRequestHandler):
    """The first segment of a path picks an on_* method. Any other gets on_hello."""

    def handle(self):
        if self.server.tls:
            self.request = self.server.tls.wrap_socket(self.request, server_side=True)
            if self.request.selected_alpn_protocol() != "h2":
                self.request.recv(1 << 16)
                return self.request.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nold\n")
        self.h2 = connection.H2Connection(config.H2Configuration(False, "latin-1"))
        self.h2.initiate_connection()
        self.requests = {}
        while self.flush() and (data := self.request.recv(1 << 16)):
            for event in self.h2.receive_data(data):
                self.take(event)

    def flush(self):
        self.request.sendall(self.h2.data_to_send())
        return True

    def take(self, event):
        if isinstance(event, events.RequestReceived):
            self.requests[event.stream_id] = [dict(event.headers), b"", {}]
            if dict(event.headers).get("expect"):
                self.h2.send_headers(event.stream_id, [(":status", "100")])
        elif isinstance(event, events.DataReceived):
            self.requests[event.stream_id][1] += event.data
            self.h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
        elif isinstance(event, events.TrailersReceived):
            self.requests[event.stream_id][2] = dict(event.headers)
        elif isinstance(event, events.StreamEnded):
            self.id = event.stream_id
            self.headers, self.body, trailers = self.requests.pop(self.id)
            self.path = self.headers[":path"]
            note(method=self.headers[":method"], path=self.path, port=self.client_address[1],
                 headers=self.headers, trailers=trailers)
            getattr(self, f"on_{self.path.split('/')[1]}", self.on_hello)()

    def head(self, *headers, status=200, end=False):
        self.h2.send_headers(self.id, [(":status", str(status)), *headers], end)

    def reply(self, body, *headers):
        self.head(*headers, end=self.headers[":method"] == "HEAD")
        if self.headers[":method"] != "HEAD":
            self.h2.send_data(self.id, body, True)

    def on_hello(self):
        self.reply(b"hello\n")

    def on_sum(self):
        self.reply(hashlib.sha256(self.body).hexdigest().encode() + b"  -\n")

    def on_empty(self):
        self.head(status=404, end=True)

    def on_hints(self):
        self.head(("link", "</a>"), status=103)
        self.on_hello()

    def on_hold(self):
        self.head()

    def on_cut(self):
        self.head()
        self.h2.send_data(self.id, b"half")
        self.h2.reset_stream(self.id, errors.ErrorCodes.INTERNAL_ERROR)

    def on_echo(self):
        """The credential in a header, in the body a byte at a time, in base64 and in a trailer."""
        key = self.headers["x-api-key"]
        self.head(("x-seen", key))
        for byte in key.encode() + b"\n":
            self.h2.send_data(self.id, bytes([byte]))
            self.flush()
        self.h2.send_data(self.id, base64.b64encode(b"key=" + key.encode()) + b"\n")
        self.h2.send_headers(self.id, [("x-seen", key)], True)

    def on_refuse(self):
        if is_first(self.path) or self.path == "/refuse/always":
            return self.h2.reset_stream(self.id, errors.ErrorCodes.REFUSED_STREAM)
        self.on_sum()

    def on_goaway(self):
        if is_first(self.path):
            return self.h2.close_connection(last_stream_id=max(0, self.id - 2))
        self.on_sum()

    def on_invalid(self):
        """As nginx in front of Apache, which passes on a header that HTTP/2 forbids."""
        self.h2.config.validate_outbound_headers = self.h2.config.normalize_outbound_headers = False
        self.reply(b"hello\n", ("upgrade", "h2,h2c"))

    def on_old(self):
        self.h2.reset_stream(self.id, errors.ErrorCodes.HTTP_1_1_REQUIRED)


def key_of(context):
    key = dict(context.invocation_metadata()).get("x-api-key", "")
    note(key=key)
    return key.encode()


def chat(requests, context):
    """Answers each message before the next comes, so a byte that is held back stalls the call."""
    key = key_of(context)
    context.set_trailing_metadata([("x-seen", key.decode())])
    for request in requests:
        yield request + b" " + key


def packed(request, context):
    context.set_compression({b"gzip": grpc.Compression.Gzip}.get(request, grpc.Compression.Deflate))
    return (key_of(context) + b"\n") * 100


def serve_grpc():
    server = grpc.server(ThreadPoolExecutor(4))
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("Test", {
        "Echo": grpc.unary_unary_rpc_method_handler(lambda request, context: request),
        "Missing": grpc.unary_unary_rpc_method_handler(
            lambda request, context: context.abort(grpc.StatusCode.NOT_FOUND, "no such thing")),
        "Chat": grpc.stream_stream_rpc_method_handler(chat),
        "Packed": grpc.unary_unary_rpc_method_handler(packed),
    })])
    with open(f"{DIRECTORY}/server.key", "rb") as key, open(f"{DIRECTORY}/server.crt", "rb") as chain:
        server.add_secure_port("127.0.0.1:50443", grpc.ssl_server_credentials([(key.read(), chain.read())]))
    server.add_insecure_port("127.0.0.1:50080")
    server.start()
    server.wait_for_termination()


def main():
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(f"{DIRECTORY}/server.pem")
    tls.set_alpn_protocols(["h2", "http/1.1"])
    for port in 9443, 9080:
        server = socketserver.ThreadingTCPServer(("127.0.0.1", port), Service)
        server.tls = tls if port == 9443 else None
        threading.Thread(target=server.serve_forever).start()
    serve_grpc()


main()
