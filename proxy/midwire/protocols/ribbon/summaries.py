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
        hole = "" if self.column is None else f"column {self.column}, "
        return f"{word} {self.lines} ({hole}from {self.sender})"


def garbage_in(ige: Fields) -> Garbage | None:
    kind, details = _unwrapped(ige)
    sender = details.get("sender") or details.get("username") or _game(details)
    if kind == "attack":
        return Garbage(details["lines"], details.get("column"), sender, False)
    if details["type"] == "garbage" and "amt" in details:
        is_confirmation = kind == "interaction_confirm"
        return Garbage(details["amt"], details.get("column"), sender, is_confirmation)
    return None


def _unwrapped(ige: Fields) -> tuple[Any, Fields]:
    """An event's type and its details, which each release has put at another depth."""
    event = ige["data"] if ige["type"] == "ige" else ige
    details, inner = event, event.get("data")
    while type(inner) is dict:
        details, inner = details | inner, inner.get("data")
    return event["type"], details


def _game(holder: Any) -> str:
    if type(holder) is not dict:
        return str(holder)
    return f"game {holder['gameid']}" if "gameid" in holder else str(holder.get("name", "nobody"))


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
    if "options" in data and "seed" in data["options"]:
        play += f"  seed={data['options']['seed']}"
    if "results" in data and (reason := data["results"].get("gameoverreason")):
        play += f"  result={reason}"
    return f"id={fields.get('id')} {play}  listenID={data.get('listenID', data.get('gameid'))}"


def iges_line(fields: Fields) -> str:
    events = [f"frame {ige['frame']}: {in_game_event(ige)}" for ige in fields["data"]]
    return f"id={fields.get('id')} {'; '.join(events)}"


def _event(kind: str, data: Any) -> str:
    match kind, data:
        case "ige", _:
            return in_game_event(data)
        case "targets", {"data": list(targets)}:
            return _targets(targets)
        case "end", {"reason": str(reason)} | {"gameoverreason": str(reason)}:
            return f"end({reason})"
        case _, int() | str():
            return f"{kind}({data})"
    return kind


def in_game_event(ige: Fields) -> str:
    if garbage := garbage_in(ige):
        return str(garbage)
    kind, details = _unwrapped(ige)
    match kind, details:
        case "target", {"targets": list(targets)}:
            return _targets(targets)
        case "kev", {"victim": victim}:
            return f"knockout({_game(victim)} by {_game(details.get('killer') or {})})"
        case _, {"type": inner_kind, "value": bool(value)}:
            return f"{inner_kind}({'on' if value else 'off'})"
    return f"ige({details['type']})"


def _targets(targets: list[Any]) -> str:
    return f"targets({', '.join(map(str, targets))})"
