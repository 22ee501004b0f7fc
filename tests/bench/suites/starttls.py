"""Round trips after STARTTLS: against mitmproxy, on the TetriNET job."""

from dataclasses import replace

from tests.bench.contest import against_mitmproxy
from tests.bench.proxies import midwire, mitmproxy
from tests.bench.report import at_least
from tests.bench.scripts.tetrinet import OVERRIDE, script
from tests.bench.traffic import Certificates, Exchange

GO_AHEAD = Exchange(b"pline 1 starttls", b"pline 0 go")


def run(bench):
    game = replace(script(), tls=Certificates(bench.scratch), starttls=GO_AHEAD)
    contestants = {
        "midwire": midwire("tetrinet", *OVERRIDE, "--starttls", edits=True),
        "mitmproxy": mitmproxy("starttls", edits=True),
    }
    title = "TetriNET after STARTTLS: decode and log every message, override one"
    yield against_mitmproxy(bench, title, game, contestants, {"median": at_least(3)})
