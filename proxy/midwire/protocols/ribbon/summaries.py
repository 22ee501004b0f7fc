"""Play as one line that a player can read. Fields in a form not foreseen raise, and show raw."""

from typing import Any, NamedTuple

from midwire import Fields


class Garbage(NamedTuple):
    lines: Any
    column: Any
    sender: Any
    is_confirmation: bool

    def __str__(self) -> str:
        word = "confirmed" if self.is_confirmation else "garbage"
        return f"{word} {self.lines} (column {self.column}, from {self.sender})"


def garbage_in(ige: Fields) -> Garbage | None:
    event = ige["data"]
    kind, sender = event["type"], event.get("sender")
    if kind == "attack":
        return Garbage(event["lines"], event.get("column"), sender, False)
    if kind in ("interaction", "interaction_confirm") and "amt" in (inner := event["data"]):
        return Garbage(inner["amt"], inner.get("column"), sender, kind != "interaction")
    return None


def replay_line(fields: Fields) -> str:
    data = fields["data"]
    frames = data["frames"]
    words = []
    for frame in frames:
        kind = frame["type"]
        if kind == "keydown":
            words.append("+" + frame["data"]["key"])
        elif kind == "keyup":
            words.append("-" + frame["data"]["key"])
        else:
            words.append(_event(kind, frame.get("data")))
    play = "no frames"
    if frames:
        first, last = frames[0]["frame"], frames[-1]["frame"]
        span = f"frame {first}" if first == last else f"frames {first}-{last}"
        play = f"{span}: {' '.join(words)}"
    return f"id={fields.get('id')} {play}  listenID={data.get('listenID', data.get('gameid'))}"


def iges_line(fields: Fields) -> str:
    events = [f"frame {ige['frame']}: {_event('ige', ige)}" for ige in fields["data"]]
    return f"id={fields.get('id')} {'; '.join(events)}"


def _event(kind: str, data: Any) -> str:
    if kind == "ige":
        return str(garbage_in(data) or f"ige({data['data']['type']})")
    if kind == "targets":
        return f"targets({', '.join(data['data'])})"
    return f"end({data['reason']})" if kind == "end" else kind
