"""mitmproxy's side of the JSON job, over lines or WebSocket: decode, log, and set each price."""

import json

from framing import whole_messages
from message_log import log


def handle(prefix, from_client, body):
    fields = json.loads(body)
    if not from_client and "price" in fields:
        fields["price"] = 10
        body = json.dumps(fields, separators=(",", ":")).encode()
    log.write(prefix, fields["type"], fields)
    return body


def tcp_message(flow):
    chunk, lines = whole_messages(flow, b"\n")
    prefix = log.prefix(flow, chunk.from_client)
    chunk.content = b"".join(handle(prefix, chunk.from_client, line) + b"\n" for line in lines)


def websocket_message(flow):
    message = flow.websocket.messages.pop()
    prefix = log.prefix(flow, message.from_client)
    message.content = handle(prefix, message.from_client, message.content)


def done():
    log.flush()
