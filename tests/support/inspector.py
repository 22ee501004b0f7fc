"""The inspector's WebSocket, spoken as its page speaks it but with no browser."""

import json
import time

from websockets.sync.client import connect

from .command import PATIENCE

LINK = r"inspector: (http://\S+)"
_OF_A_DRAFT = {"set_field", "remove_field", "spell_field", "set_bytes"}
_OF_A_DRAFT |= {"forward", "drop", "rule_from_draft"}


class Refusal(Exception):
    pass


def socket_url(link):
    return link.replace("http:", "ws:").replace("/?", "/socket?")


class Talk:
    """`talk.set_field(path=..., text=...)` asks, and gives the answer. `heard` is all that came."""

    def __init__(self, link):
        self.socket = connect(socket_url(link), max_size=None, proxy=None, ping_interval=None)
        self.heard = ""
        self.state = None
        self.draft = None

    def __enter__(self):
        self.socket.__enter__()
        self.look(top=None, height=400)
        return self

    def __exit__(self, *_):
        self.socket.close()

    def __getattr__(self, request):
        def ask(**values):
            if request in _OF_A_DRAFT:
                values.setdefault("draft", self.draft)
            self.socket.send(json.dumps({"id": 1, "ask": request, "with": values}))
            while "id" not in (reply := self._receive()):
                pass
            if "error" in reply:
                raise Refusal(reply["error"])
            if request in ("open_held", "open_copy", "open_new"):
                self.draft = reply["result"]["draft"]
            return reply["result"]

        return ask

    def until(self, holds):
        """The first state from now on for which `holds` is true."""
        deadline = time.monotonic() + PATIENCE
        while not (self.state and holds(self.state)):
            assert time.monotonic() < deadline, self.state
            self._receive()
        return self.state

    def rows(self, selector="*", text="", conn=None):
        generation = self.filter(selector=selector, text=text, conn=conn, seek=None)
        done = self.until(
            lambda state: state["generation"] == generation and not state["unsearched"]
        )
        return done["rows"]

    def wait_for_total(self, total):
        return self.until(lambda state: state["total"] >= total)

    def next_held(self):
        """Open the message that is held next."""
        last = vars(self).get("last_held", 0)
        state = self.until(lambda state: state["held"] and state["held"][-1]["id"] > last)
        self.last_held = state["held"][-1]["id"]
        return self.open_held(id=self.last_held)

    def _receive(self):
        text = self.socket.recv(PATIENCE)
        self.heard += text
        reply = json.loads(text)
        if "state" in reply:
            self.state = reply["state"]
            self.socket.send('"seen"')
        return reply
