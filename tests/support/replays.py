"""Captures written as a transcript, and a replay of one in the background."""

import json

SIDES = {"C": "client", "S": "server"}


def transcript(cli, protocol, *steps, name="game.jsonl", transport="tcp", notes=None):
    """Save a capture. A step is `(who, what)` or `(who, what, time)`.

    `who` is `C` or `S`, with a connection's number after it unless that is 1. `what` is a message's
    bytes, an event's name, or an event's name and bytes.
    """
    header = {"midwire": "capture", "version": 1, "protocol": protocol}
    lines, opened, now = [header | ({"notes": notes} if notes else {})], set(), 0
    for who, what, *when in steps:
        now, conn = (when or [now])[0], int(who[1:] or 1)
        if conn not in opened:
            opened.add(conn)
            ends = {"client": "127.0.0.1:5000", "server": "127.0.0.1:6000"}
            lines.append(
                {"time": now, "conn": conn, "event": "open", "transport": transport, **ends}
            )
        if isinstance(what, bytes):
            what = {"hex": what.hex()}
        else:
            what = (
                {"event": what}
                if isinstance(what, str)
                else {"event": what[0], "hex": what[1].hex()}
            )
        lines.append({"time": now, "conn": conn, "from": SIDES[who[0]], **what})
    return cli.write(name, "".join(json.dumps(line) + "\n" for line in lines))


def as_client(cli, peers, capture, *arguments):
    """A running replay, and the server's end of its first connection."""
    server = peers.server()
    running = cli.start("replay", capture, "--to", f"127.0.0.1:{server.port}", *arguments)
    running.server = server
    return running, server.accept()


def as_server(cli, capture, *arguments, listen="0"):
    running = cli.start("replay", capture, "--listen", listen, *arguments)
    running.port = int(running.stderr.wait_for(r"listening on \S+:(\d+)")[1])
    return running
