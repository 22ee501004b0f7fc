"""mitmproxy's side of the Ribbon job: decode, log a summary, and apply the chosen override."""

import msgpack
from message_log import log
from mitmproxy import ctx

HEADER_SIZES = {0x45: 1, 0xAE: 5}


def cancel_garbage(frames):
    garbage = [frame["data"]["data"]["data"] for frame in frames if frame["type"] == "ige"]
    for each in garbage:
        each["amt"] = 0
    return bool(garbage)


def zero_first_frame(frames):
    frames[0]["frame"] = 0
    return True


OVERRIDES = {"garbage": cancel_garbage, "frame": zero_first_frame}
override = None


def load(loader):
    loader.add_option("override", str, "", "One of: " + ", ".join(OVERRIDES))


def configure(updated):
    global override
    override = OVERRIDES.get(ctx.options.override)


def summary(data):
    frames = data["frames"]
    return {
        "frames": (frames[0]["frame"], frames[-1]["frame"]),
        "keys": [frame["data"]["key"] for frame in frames if frame["type"] == "keydown"],
        "garbage": [f["data"]["data"]["data"]["amt"] for f in frames if f["type"] == "ige"],
    }


def websocket_message(flow):
    packet = flow.websocket.messages.pop()  # or the flow would keep all its traffic in memory
    header_size = HEADER_SIZES[packet.content[0]]
    shown = message = msgpack.unpackb(packet.content[header_size:])
    if message["command"] == "replay":
        if override and not packet.from_client and override(message["data"]["frames"]):
            packet.content = packet.content[:header_size] + msgpack.packb(message)
        shown = summary(message["data"])
    log.write(log.prefix(flow, packet.from_client), message["command"], shown)


def done():
    log.flush()
