"""mitmproxy's side of the job in each format: cut by a length, decode, log, and set each price."""

import functools
import json
from pathlib import Path

import cbor2
import msgpack
from google.protobuf import descriptor_pb2, message_factory
from message_log import log
from mitmproxy import ctx


def edit_object(loads, dumps, prefix, from_client, body):
    fields = loads(body)
    if not from_client and "price" in fields:
        fields["price"] = 10
        body = dumps(fields)
    log.write(prefix, fields["type"], fields)
    return body


def edit_protobuf(packet_class, prefix, from_client, body):
    packet = packet_class.FromString(body)
    name = packet.WhichOneof("body")
    if name == "quote":
        packet.quote.price = 10
        body = packet.SerializeToString()
    # `str` is in C, and many times as fast as `text_format` or `MessageToDict`.
    log.write(prefix, name, str(getattr(packet, name)))
    return body


def edit_words(prefix, from_client, body):
    name, *args = body.decode().split(" ")
    if name == "QUOTE":
        args[0] = "10"
        body = " ".join([name, *args]).encode()
    log.write(prefix, name.lower(), args)
    return body


def dump_json(fields):
    return json.dumps(fields, separators=(",", ":")).encode()


class Shop:
    def load(self, loader):
        loader.add_option("shop_format", str, "json", "How messages are written.")
        loader.add_option("shop_schema", str, "", "A descriptor set.")

    def configure(self, updated):
        schema = Path(ctx.options.shop_schema).read_bytes() if ctx.options.shop_schema else b""
        classes = message_factory.GetMessages(
            descriptor_pb2.FileDescriptorSet.FromString(schema).file
        )
        self.edit = {
            "json": functools.partial(edit_object, json.loads, dump_json),
            "msgpack": functools.partial(edit_object, msgpack.unpackb, msgpack.packb),
            "cbor": functools.partial(edit_object, cbor2.loads, cbor2.dumps),
            "protobuf": functools.partial(edit_protobuf, classes.get("Packet")),
            "words": edit_words,
        }[ctx.options.shop_format]

    def tcp_message(self, flow):
        chunk = flow.messages.pop()  # or the flow would keep all its traffic in memory
        data = flow.metadata.setdefault("unfinished", [bytearray(), bytearray()])[chunk.from_client]
        data += chunk.content
        prefix, output = log.prefix(flow, chunk.from_client), []
        while (end := 4 + int.from_bytes(data[:4])) <= len(data):
            body = self.edit(prefix, chunk.from_client, bytes(data[4:end]))
            output += len(body).to_bytes(4), body
            del data[:end]
        chunk.content = b"".join(output)

    def done(self):
        log.flush()


addons = [Shop()]
