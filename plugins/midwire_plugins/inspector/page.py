"""One open page: it asks and is answered, and is told what its viewport on the list holds.

Nothing is pushed until the last push was acknowledged, so a slow page costs less, never more.
"""

import json
from collections.abc import Callable
from inspect import isawaitable
from itertools import islice
from time import perf_counter
from typing import Any

import trio
from starlette.websockets import WebSocket, WebSocketDisconnect

from midwire import Message, Pipeline, UsageError
from midwire.render import printable

from .detail import describe_item
from .editor import Editor
from .history import TrafficHistory
from .intercept import Intercept
from .picture_state import state_at
from .rules import ACTIONS, Rules
from .viewport import Viewport

FROZEN_SECONDS = 10
"""A page that is silent this long is dropped, and what it holds is released."""
_HEARTBEAT_SECONDS = 1
_REFRESH_SECONDS = 0.1
_REFRESH_SECONDS_IN_FLOOD = 0.25
_MOST_LISTED = 200


class Page:
    def __init__(self, pipeline: Pipeline, history: TrafficHistory, socket: WebSocket) -> None:
        self._pipeline = pipeline
        self._history = history
        self._socket = socket
        self._woken = trio.Event()
        self._acknowledged = trio.Event()
        self._scope = trio.CancelScope()
        self._silent_seconds = 0
        self.intercept = Intercept(pipeline, self._wake)
        self._viewport = viewport = Viewport(pipeline, history)
        self._rules = rules = Rules(pipeline)
        editor = Editor(pipeline, history, self.intercept)
        self._requests: dict[str, Callable[..., Any]] = {
            "hello": self._hello,
            "filter": viewport.filter,
            "look": viewport.look,
            "select": lambda position: self._detail(viewport.number_at(position), position),
            "intercept": self.intercept.set_selectors,
            "open_held": editor.open_held,
            "open_copy": editor.open_copy,
            "open_new": editor.open_new,
            "set_field": editor.set_field,
            "remove_field": editor.remove_field,
            "spell_field": editor.spell_field,
            "set_bytes": editor.set_bytes,
            "forward": editor.forward,
            "drop": editor.drop,
            "send": editor.send,
            "rule_from_draft": lambda: rules.add_from(editor.draft.shown()),
            "rule_from_message": self._rule_from_message,
            "add_fault": rules.add_fault,
            "switch_rule": rules.switch,
            "remove_rule": rules.remove,
            "rules_toml": rules.as_toml,
        }

    async def serve(self) -> None:
        await self._socket.accept()
        try:
            with self._scope:
                async with trio.open_nursery() as nursery:
                    nursery.start_soon(self._push)
                    nursery.start_soon(self._drop_if_silent)
                    await self._answer()
        except* WebSocketDisconnect:
            pass
        finally:
            self.intercept.set_selectors("")

    async def _answer(self) -> None:
        while True:
            request = await self._socket.receive_json()
            self._silent_seconds = 0
            if request == "seen":
                self._acknowledged.set()
                continue
            reply = {"id": request["id"]}
            try:
                result = self._requests[request["ask"]](**request["with"])
                reply["result"] = await result if isawaitable(result) else result
            except UsageError as error:
                reply["error"] = printable(str(error))
            except Exception as error:  # its text may quote a secret
                reply["error"] = f"the inspector failed with {type(error).__name__}"
            self._wake()
            await self._socket.send_text(json.dumps(reply))

    async def _push(self) -> None:
        last, due = "", 0.0
        while True:
            self._woken = trio.Event()
            state = json.dumps({"state": await self._viewport.describe() | self._run_state()})
            if state != last or perf_counter() > due:
                self._acknowledged = trio.Event()
                await self._socket.send_text(last := state)
                await self._acknowledged.wait()
                due = perf_counter() + _HEARTBEAT_SECONDS
            pause = _REFRESH_SECONDS_IN_FLOOD if self._history.load.is_flood else _REFRESH_SECONDS
            with trio.move_on_after(0 if self._viewport.is_searching else pause):
                await self._woken.wait()

    async def _drop_if_silent(self) -> None:
        """Counts its own wakings, so that a pause of this process is not laid on the page."""
        while self._silent_seconds < FROZEN_SECONDS:
            await trio.sleep(1)
            self._silent_seconds += 1
        self.intercept.set_selectors("")  # here, as a write to a frozen page cannot be cancelled
        self._scope.cancel()

    def _wake(self) -> None:
        self._woken.set()

    def _hello(self) -> dict[str, Any]:
        protocol = self._pipeline.protocol
        return {
            "protocol": protocol.name,
            "live": self._pipeline.live,
            "types": [[type.name, type.senders] for type in protocol.types if not type.is_batch],
            "actions": ACTIONS,
            "limit": self._history.limit,
        }

    def _run_state(self) -> dict[str, Any]:
        connections = self._pipeline.connections
        held = islice(self.intercept.held.items(), _MOST_LISTED)
        return {
            "open": len(connections),
            "connections": [
                {"id": id, "client": str(connections[id].client or "")}
                for id in islice(reversed(connections), _MOST_LISTED)
            ],
            "held": [
                {"id": id, "name": printable(it.name), "from": it.sender, "conn": it.connection.id}
                for id, it in held
            ],
            "rules": self._rules.describe(),
        }

    async def _detail(self, number: int, position: int) -> dict[str, Any]:
        await self._history.follow_to(number)
        entry = self._history[number]
        place = {"number": number, "position": position, "in_batch": entry.in_batch}
        state = state_at(entry.state_chain, entry.connection)
        return await describe_item(entry.shown(), state) | place | {"marks": entry.marks}

    def _rule_from_message(self, number: int) -> None:
        if isinstance(shown := self._history[number].shown(), Message):
            self._rules.add_from(shown)
