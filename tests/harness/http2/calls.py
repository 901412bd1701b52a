"""Usage: calls.py HOST:PORT CALL...  Makes gRPC calls to service.py, and prints what comes back."""

import os
import queue
import sys

import grpc

TARGET = sys.argv[1]
KEY = os.environ.get("API_KEY", "none")
METADATA = [("x-api-key", KEY)]
channel = (grpc.secure_channel(TARGET, grpc.ssl_channel_credentials()) if TARGET.endswith("443")
           else grpc.insecure_channel(TARGET))


def show(text):
    print(text.replace(KEY, "placeholder"))


def echo():
    message = os.urandom(3_000_000)
    show(f"echoed {channel.unary_unary('/Test/Echo')(message) == message}")


def missing():
    channel.unary_unary("/Test/Missing")(b"")


def chat():
    outgoing = queue.Queue()
    call = channel.stream_stream("/Test/Chat")(iter(outgoing.get, None), metadata=METADATA)
    for word in b"one", b"two":
        outgoing.put(word)
        show(next(call).decode())
    outgoing.put(None)
    show(f"{list(call)} {call.code().name} {dict(call.trailing_metadata())}")


def packed():
    for name, how in (b"gzip", grpc.Compression.Gzip), (b"deflate", grpc.Compression.Deflate):
        lines = channel.unary_unary("/Test/Packed")(name, metadata=METADATA, compression=how).split()
        show(f"{len(lines)} {b' '.join(set(lines)).decode()}")


for name in sys.argv[2:]:
    try:
        globals()[name]()
    except grpc.RpcError as error:
        show(f"{error.code().name} {error.details()}")
