"""mitmproxy's side of the Socket.IO job: decode each event, log it, and set each quote's price."""

import json
import re

from message_log import log

EVENT = re.compile(rb"4(?:2|5\d+-)(?:/[^,]*,)?\d*")


def websocket_message(flow):
    message = flow.websocket.messages.pop()
    prefix = log.prefix(flow, message.from_client)
    head = message.is_text and EVENT.match(message.content)
    if not head:
        log.write(prefix, "packet", message.content)
        return
    name, *args = json.loads(message.content[head.end() :])
    if name == "quote":
        args[0]["price"] = 10
        message.content = head[0] + json.dumps([name, *args], separators=(",", ":")).encode()
    log.write(prefix, name, args)


def done():
    log.flush()
