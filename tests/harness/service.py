#!/usr/bin/python3
"""Services for the network tests, all on loopback.

Usage: service.py DIRECTORY, which holds server.pem and gets requests.jsonl.

    443, 8443  HTTPS        80, 8080  HTTP
    3128       a company's proxy, which wants user:p@ss and knows every host as 127.0.0.1
    7000       greets, then echoes in upper case until the client has finished
"""

import base64
import gzip
import hashlib
import json
import select
import socket
import socketserver
import ssl
import struct
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler
from urllib.parse import unquote, urlsplit

DIRECTORY = sys.argv[1]
released = threading.Event()


def note(**entry):
    with open(f"{DIRECTORY}/requests.jsonl", "a") as log:
        log.write(json.dumps(entry) + "\n")


def frame(first, payload):
    return bytes([first, len(payload)]) + payload


class Service(SimpleHTTPRequestHandler):
    """The first segment of a path picks an on_* method. Any other gets on_hello."""

    protocol_version = "HTTP/1.1"

    def __init__(self, *args):
        super().__init__(*args, directory=DIRECTORY)

    def log_message(self, *args):
        pass

    def pieces(self):
        if self.headers["Transfer-Encoding"]:
            while size := int(self.rfile.readline(), 16):
                yield self.rfile.read(size)
                self.rfile.readline()
            while self.rfile.readline().strip():
                pass
            return
        left = int(self.headers["Content-Length"] or 0)
        while left and (piece := self.rfile.read(min(left, 1 << 16))):
            left -= len(piece)
            yield piece

    def serve(self):
        self.words = urlsplit(self.path).path.split("/")[1:]
        note(method=self.command, path=self.path, port=self.client_address[1],
             headers={name.lower(): value for name, value in self.headers.items()})
        if self.words[0] != "careless":  # Many a server leaves a body that it has no use for.
            self.body = b"".join(self.pieces())
        getattr(self, f"on_{self.words[0]}", self.on_hello)()

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = do_QUERY = serve

    def head(self, status=200, **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()

    def reply(self, body, status=200, **headers):
        self.head(status, Content_Length=len(body), **headers)
        if self.command != "HEAD":
            self.wfile.write(body)

    def chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def credential(self):
        return self.headers["X-Api-Key"] or self.headers["Authorization"] or ""

    def on_hello(self):
        self.reply(b"hello\n")

    def on_files(self):
        (super().do_HEAD if self.command == "HEAD" else super().do_GET)()

    def on_sum(self):
        self.reply(hashlib.sha256(self.body).hexdigest().encode() + b"  -\n")

    def on_status(self):
        self.head(int(self.words[1]))

    def on_gzip(self):
        text = f"packed {self.credential()}\n".encode()
        if self.words[1:] == ["always"] or "gzip" in (self.headers["Accept-Encoding"] or ""):
            self.reply(gzip.compress(text), Content_Encoding="gzip")
        else:
            self.reply(text)

    def on_unsized(self):
        self.head(Connection="close")
        self.wfile.write(b"until the end\n")
        if self.server.tls and self.words[1:] != ["unconfirmed"]:
            self.connection.unwrap()

    def on_cut(self):
        self.head(Transfer_Encoding="chunked")
        self.chunk(b"half")
        self.close_connection = True

    def on_echo(self):
        """The credential in a header, in the body a byte at a time, in base64 and in a trailer."""
        self.head(Transfer_Encoding="chunked", X_Seen=self.credential())
        key = self.credential().encode()
        for byte in key + b"\n":
            self.chunk(bytes([byte]))
            time.sleep(0.001)
        self.chunk(base64.b64encode(b"key=" + key) + b"\n")
        self.wfile.write(b"0\r\nX-Seen: %s\r\n\r\n" % key)

    def on_range(self):
        """The bytes of the credential that Range asks for."""
        key = self.credential().encode() + b"\n"
        if not self.headers["Range"]:
            return self.reply(key, Accept_Ranges="bytes")
        first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
        self.reply(key[first:last + 1], 206, Content_Range=f"bytes {first}-{last}/{len(key)}")

    def on_mirror(self):
        """The rest of the path in one chunk, and a full stop in the next."""
        self.head(Transfer_Encoding="chunked")
        for piece in (b"said " + self.words[1].encode(), b" .\n", b""):
            self.chunk(piece)

    def on_events(self):
        """The second event waits for a request to /release."""
        released.clear()
        self.head(Transfer_Encoding="chunked", Content_Type="text/event-stream")
        self.chunk(b"data: first\n\n")
        released.wait()
        self.chunk(b"data: second\n\n")
        self.chunk(b"")

    def on_release(self):
        released.set()
        self.on_hello()

    def on_socket(self):
        """Answers one short message with it and the credential, in fragments around a ping."""
        key = self.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        self.head(101, Connection="Upgrade", Upgrade="websocket",
                  Sec_WebSocket_Accept=base64.b64encode(hashlib.sha1(key.encode()).digest()).decode())
        _, size, mask = struct.unpack("BB4s", self.rfile.read(6))
        text = bytes(b ^ mask[i % 4] for i, b in enumerate(self.rfile.read(size & 127)))
        text += b" " + self.credential().encode()
        self.wfile.write(frame(0x01, text[:-10]) + frame(0x89, b"") + frame(0x80, text[-10:]))
        self.close_connection = True

    def has_key(self):
        """Whether the credential is the text of the file `key`, as a token or as a password."""
        scheme, _, value = self.credential().partition(" ")
        if scheme == "Basic":
            value = base64.b64decode(value).decode().partition(":")[2]
        with open(f"{DIRECTORY}/key") as key:
            return value == key.read().strip()

    def on_acme(self):
        """The private git repositories under acme/, through git http-backend, and their LFS files."""
        url = urlsplit(self.path)
        if not self.has_key():
            return self.reply(b"", 401, WWW_Authenticate='Basic realm="git"')
        if url.path.endswith("/info/lfs/objects/batch"):
            objects = [{**item, "actions": {"download": {"href": f"https://{self.headers['Host']}/files/{item['oid']}"}}}
                       for item in json.loads(self.body)["objects"]]
            return self.reply(json.dumps({"objects": objects}).encode(), Content_Type="application/vnd.git-lfs+json")
        env = {f"HTTP_{name.upper().replace('-', '_')}": value for name, value in self.headers.items()}
        env.update(GIT_PROJECT_ROOT=DIRECTORY, GIT_HTTP_EXPORT_ALL="1", REMOTE_USER="agent", PATH="/usr/bin",
                   REQUEST_METHOD=self.command, PATH_INFO=unquote(url.path), QUERY_STRING=url.query,
                   CONTENT_TYPE=self.headers["Content-Type"] or "")
        output = subprocess.run(["git", "http-backend"], input=self.body, env=env, stdout=subprocess.PIPE).stdout
        head, _, body = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        self.reply(body, int(headers.pop("Status", "200")[:3]), **headers)

    def on_repos(self):
        """GitHub's REST API: two pages of a list, linked as GitHub does by the repository's number."""
        if not self.has_key():
            return self.reply(b'{"message": "Bad credentials"}', 401, Content_Type="application/json")
        last = self.path.endswith("page=2")
        link = {} if last else {"Link": f'<https://api.github.com/repositories/42/{self.words[-1]}?page=2>; rel="next"'}
        self.reply(json.dumps([{"title": "second" if last else "first"}]).encode(), Content_Type="application/json", **link)

    def on_api(self):
        """GitHub Enterprise has that under /api/v3. Claude Code asks for other paths here."""
        (self.on_repos if self.words[1:2] == ["v3"] else self.on_hello)()

    def on_v1(self):
        """The Messages API: asks for one Bash command, then repeats its output."""
        if self.words[1:] != ["messages"]:
            return self.reply(b"{}", 404)
        request = json.loads(self.body)
        results = [block["content"] for message in request["messages"]
                   for block in message["content"]
                   if isinstance(block, dict) and block["type"] == "tool_result"]
        if results or not request.get("tools"):
            block, stop = {"type": "text", "text": ""}, "end_turn"
            delta = {"type": "text_delta", "text": f"The tool said: {results[-1:]}"}
        else:
            block, stop = {"type": "tool_use", "id": "toolu_1", "name": "Bash", "input": {}}, "tool_use"
            with open(f"{DIRECTORY}/tool-command") as command:
                delta = {"type": "input_json_delta",
                         "partial_json": json.dumps({"command": command.read()})}
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": f"msg_{len(results)}", "type": "message", "role": "assistant",
                   "model": request["model"], "content": [], "usage": usage}
        self.head(Transfer_Encoding="chunked", Content_Type="text/event-stream")
        for event in ({"type": "message_start", "message": message},
                      {"type": "content_block_start", "index": 0, "content_block": block},
                      {"type": "content_block_delta", "index": 0, "delta": delta},
                      {"type": "content_block_stop", "index": 0},
                      {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage},
                      {"type": "message_stop"}):
            self.chunk(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())
        self.chunk(b"")


class CompanyProxy(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def admits(self):
        note(proxied=self.requestline)
        if self.headers["Proxy-Authorization"] == "Basic " + base64.b64encode(b"user:p@ss").decode():
            return True
        self.send_error(407)
        return False

    def do_GET(self):
        if self.admits():
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 7\r\n\r\ncached\n")

    def do_TRACE(self):
        self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + self.headers.as_bytes())

    def do_CONNECT(self):
        if not self.admits():
            return
        with socket.create_connection(("127.0.0.1", int(self.path.split(":")[1]))) as far:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            peers = {far: self.connection, self.connection: far}
            while peers:
                for side in select.select(list(peers), [], [])[0]:
                    if data := side.recv(1 << 16):
                        peers[side].sendall(data)
                    else:
                        peers.pop(side).shutdown(socket.SHUT_WR)


class Shouter(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"welcome\n")
        self.wfile.write(self.rfile.read().upper())


class Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 2048
    tls = None

    def finish_request(self, request, address):
        request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with self.tls.wrap_socket(request, server_side=True) if self.tls else request as peer:
            super().finish_request(peer, address)


def main():
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(f"{DIRECTORY}/server.pem")
    for port, handler in ((443, Service), (8443, Service), (80, Service), (8080, Service),
                          (3128, CompanyProxy), (7000, Shouter)):
        server = Server(("127.0.0.1", port), handler)
        server.tls = tls if port % 1000 == 443 else None
        threading.Thread(target=server.serve_forever).start()


main()
