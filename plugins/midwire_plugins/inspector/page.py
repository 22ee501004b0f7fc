"""One open page: it asks and is answered, and is told what its viewport on the list holds.

Nothing is pushed until the last push was acknowledged, so a slow page costs less, never more.
Pushes go on while a slow request is answered, as each side takes the other's silence for its end.
"""

import json
from collections.abc import Callable
from functools import partial
from inspect import isawaitable
from itertools import islice
from time import perf_counter
from typing import Any

import trio
from starlette.websockets import WebSocket, WebSocketDisconnect

from midwire import Event, Message, Pipeline, UsageError
from midwire.capture import MaskedEvent
from midwire.render import printable

from .compare import compare
from .detail import describe_message, describe_shown_event, place_named
from .editor import Editor
from .history import TrafficHistory
from .intercept import NAME, Intercept
from .picture_state import state_at
from .plot import Plot
from .rules import ACTIONS, Rules
from .viewport import Viewport

FROZEN_SECONDS = 10
"""A page that is silent this long is dropped, and what it holds is released."""
_HEARTBEAT_SECONDS = 1
_REFRESH_SECONDS = 0.1
_MOST_LISTED = 200
_MOST_UNANSWERED = 64
_PICTURES_MAY_BE_WRONG = (
    "These pictures may be wrong: some messages of this connection are missing."
)


class Page:
    def __init__(self, pipeline: Pipeline, history: TrafficHistory, socket: WebSocket) -> None:
        self._pipeline = pipeline
        self._history = history
        self._socket = socket
        self._woken = trio.Event()
        self._acknowledged = trio.Event()
        self._scope = trio.CancelScope()
        self._silent_seconds = 0
        self._plot: Plot | None = None
        self.intercept = Intercept(pipeline, self._wake)
        self._viewport = viewport = Viewport(pipeline, history)
        self._rules = rules = Rules(pipeline)
        editor = Editor(pipeline, history, self.intercept)
        self._requests: dict[str, Callable[..., Any]] = {
            "hello": self._hello,
            "filter": viewport.filter,
            "look": viewport.look,
            "select": lambda position: self._detail(viewport.number_at(position)),
            "detail": self._detail,
            "compare": partial(compare, history),
            "overview": partial(history.overview.describe, is_live=pipeline.live),
            "open_plot": self._open_plot,
            "plot": self._describe_plot,
            "intercept": self.intercept.set_selectors,
            "dismiss": self.intercept.dismiss,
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
            "rule_from_draft": lambda draft: rules.add_from(editor[draft].shown(), NAME),
            "rule_from_message": lambda number: rules.add_from(self._message(number)),
            "add_fault": rules.add_fault,
            "switch_rule": rules.switch,
            "remove_rule": rules.remove,
            "rules_toml": rules.as_toml,
        }

    async def serve(self) -> None:
        await self._socket.accept()
        asked, unanswered = trio.open_memory_channel[Any](_MOST_UNANSWERED)
        try:
            with self._scope:
                async with trio.open_nursery() as nursery:
                    nursery.start_soon(self._push)
                    nursery.start_soon(self._drop_if_silent)
                    nursery.start_soon(self._answer, unanswered)
                    await self._listen(asked)
        except* WebSocketDisconnect:
            pass
        finally:
            self.intercept.set_selectors("")

    async def _listen(self, asked: trio.MemorySendChannel[Any]) -> None:
        while True:
            request = await self._socket.receive_json()
            self._silent_seconds = 0
            if request == "seen":
                self._acknowledged.set()
            else:
                await asked.send(request)

    async def _answer(self, unanswered: trio.MemoryReceiveChannel[Any]) -> None:
        async for request in unanswered:
            reply = {"id": request["id"]}
            try:
                result = self._requests[request["ask"]](**request["with"])
                reply["result"] = await result if isawaitable(result) else result
            except UsageError as error:
                reply["error"] = printable(str(error))
            except Exception as error:  # its text may quote a secret
                reply["error"] = f"the inspector failed with {type(error).__name__}"
            await self._socket.send_text(json.dumps(reply))
            self._wake()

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
            with trio.move_on_after(0 if self._viewport.is_searching else _HEARTBEAT_SECONDS):
                await self._wait_for_refresh()

    async def _wait_for_refresh(self) -> None:
        """Nobody can read a flood, and drawing it would take the processor from the traffic."""
        while True:
            with trio.move_on_after(_REFRESH_SECONDS):
                await self._woken.wait()
            if self._woken.is_set() or not self._history.load.is_flood:
                return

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
        latest = list(islice(reversed(connections.values()), _MOST_LISTED))
        # Asking all the sockets would be slow. One whose client has left stays open only while
        # something waits, or until its server follows.
        asked = {*latest, *(message.connection for message in self.intercept.held.values())}
        left = sum(each.id in connections and each.has_left("client") for each in asked)
        return self.intercept.describe() | {
            "open": len(connections) - left,
            "left": left,
            "connections": [{"id": each.id, "client": str(each.client or "")} for each in latest],
            "rules": self._rules.describe(),
        }

    async def _detail(self, number: int) -> dict[str, Any]:
        await self._history.follow_to(number)
        entry = self._history[number]
        shown = entry.shown()
        if isinstance(shown, Event):
            is_masked = shown.data != entry.data or isinstance(shown, MaskedEvent)
            detail = describe_shown_event(shown, is_masked=is_masked)
        else:
            detail = await describe_message(shown, state_at(entry.state_chain, entry.connection))
            if detail["pictures"] and entry.connection in self._history.unfollowed:
                detail["notes"].append(_PICTURES_MAY_BE_WRONG)
        exchange = "" if entry.kind == "request" else printable(entry.exchange)
        place = {"number": number, "in_batch": entry.in_batch, "exchange": exchange}
        return detail | place | {"marks": entry.marks}

    def _open_plot(self, number: int, path: str) -> None:
        message = self._message(number)
        self._plot = Plot(self._history, message.name, place_named(path, message))

    async def _describe_plot(self, conn: int | None, span: list[float] | None) -> dict[str, Any]:
        if self._plot is None:
            raise UsageError("no field is being plotted")
        return await self._plot.describe(conn, span)

    def _message(self, number: int) -> Message:
        shown = self._history[number].shown()
        if isinstance(shown, Event):
            raise UsageError("this is an event, not a message")
        return shown
