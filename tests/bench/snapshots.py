"""A game's own grammar. As a script, it prints a stream as JSON with Construct alone."""

import io
import json
import sys
from pathlib import Path

import construct as c

Entity = c.Struct(
    "id" / c.Int32ub,
    "kind" / c.Enum(c.Int8ub, player=1, monster=2, item=3),
    "x" / c.Float32b,
    "y" / c.Float32b,
    "health" / c.Int16ub,
    "flags" / c.BitStruct("alive" / c.Flag, "team" / c.Nibble, "level" / c.BitsInteger(11)),
)
Item = c.Struct("slot" / c.Int8ub, "name" / c.PascalString(c.Int8ub, "utf8"), "count" / c.Int16ub)
BODIES = {
    "snapshot": c.Struct("tick" / c.Int32ub, "entities" / c.PrefixedArray(c.Int16ub, Entity)),
    "bag": c.Struct("items" / c.PrefixedArray(c.Int8ub, Item)),
    "move": c.Struct("x" / c.Float32b, "y" / c.Float32b, "running" / c.Flag),
}
Packet = c.Struct(
    "type" / c.Enum(c.Int8ub, snapshot=1, bag=2, move=3),
    "sequence" / c.Int32ub,
    "body" / c.Prefixed(c.Int16ub, c.Switch(c.this.type, BODIES)),
)


def traffic(rng):
    """Two snapshots, a bag and a move."""

    def entity():
        flags = {"alive": True, "team": rng.randrange(16), "level": rng.randrange(2048)}
        numbers = {"id": rng.randrange(10**6), "health": rng.randrange(999)}
        return {"kind": rng.randint(1, 3), "x": rng.random(), "y": 2.0, "flags": flags, **numbers}

    items = [{"slot": n, "name": f"sword {n}", "count": n} for n in range(rng.randrange(8))]
    messages = [
        ("snapshot", {"tick": 1, "entities": [entity() for _ in range(rng.randint(5, 30))]}),
        ("snapshot", {"tick": 2, "entities": [entity() for _ in range(rng.randint(5, 30))]}),
        ("bag", {"items": items}),
        ("move", {"x": rng.random(), "y": rng.random(), "running": True}),
    ]
    return b"".join(
        Packet.build({"type": name, "sequence": 7, "body": body}) for name, body in messages
    )


def plain(value):
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items() if key != "_io"}
    return [plain(item) for item in value] if isinstance(value, list) else value


if __name__ == "__main__":
    parser = Packet.compile() if sys.argv[1] == "compile" else Packet
    data = Path(sys.argv[2]).read_bytes()
    stream = io.BytesIO(data)
    while stream.tell() < len(data):
        print(json.dumps(plain(parser.parse_stream(stream))))
