"""TetriNET: against mitmproxy on the same job, against socat when quiet, and with many rules."""

from tests.bench.contest import against_mitmproxy, side_by_side
from tests.bench.proxies import midwire, mitmproxy, socat
from tests.bench.report import at_least, at_most
from tests.bench.scripts.tetrinet import OVERRIDE, script

GOALS = {
    "median": at_least(3),
    "clients": at_least(3),
    "stream": at_least(1),
    "connections": at_least(2),
    "start": at_least(2),
    "memory": at_least(2),
}
# Rules for messages that the script never holds, and rules that must look at its chat.
ELSEWHERE = ["playerjoin[player={slot}]", "playerleave[player={slot}]", "kick", "team", "winlist"]
IN_CHAT = ["pline[text=spam{n}]"]


def rules(bench, selectors, count):
    path = bench.scratch / f"{count}-rules.toml"
    chosen = [selectors[n % len(selectors)].format(n=n, slot=n % 6 + 1) for n in range(count)]
    path.write_text("".join(f'[[rule]]\nmatch = "{match}"\ndrop = true\n' for match in chosen))
    return "--rules", path


def run(bench):
    game = script()
    job = midwire("tetrinet", *OVERRIDE, edits=True)
    contestants = {"midwire": job, "mitmproxy": mitmproxy("tetrinet", edits=True), "socat": socat()}
    title = "TetriNET: decode and log every message, override one"
    yield against_mitmproxy(bench, title, game, contestants, GOALS)

    quiet = midwire("tetrinet", "--quiet", *rules(bench, ELSEWHERE, 5))
    title = "TetriNET: `--quiet`, with rules for other messages"
    yield side_by_side(bench, title, game, {"midwire": quiet, "socat": socat()}, at_most(1.5))

    fifty = midwire("tetrinet", *OVERRIDE, *rules(bench, ELSEWHERE + IN_CHAT, 50), edits=True)
    title = "TetriNET: the same job with fifty rules that do not match"
    yield side_by_side(bench, title, game, {"with": fifty, "without": job}, at_most(1.1))
