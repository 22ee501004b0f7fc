"""The inspector, with its page open in Chromium: its cost to traffic, and its speed when full."""

import statistics
import time
from itertools import cycle, islice

from tests.bench import measures
from tests.bench.harness import BenchError
from tests.bench.proxies import midwire, running
from tests.bench.report import Table, at_most
from tests.bench.scripts import ribbon, tetrinet
from tests.bench.traffic import LAST_WORD
from tests.support import chromium
from tests.support.inspector import LINK

MESSAGES = 100_000
RATE = 5000
BURST = 25  # exchanges

# Each kind of filter: its box, and what is typed for TetriNET and for Ribbon.
FILTERS = {
    "a name": ("selector", "server:pline", "server:replay"),
    "text": ("text", "close", "harddrop"),
    "text that is nowhere": ("text", "nowhere", "nowhere"),
    "a rare field value": ("selector", "*[text=bye]", "*[id=77]"),
    "a common field value": ("selector", "f[player=2]", "replay.data.frames[type=keydown]"),
}

# Milliseconds from typing until the screen is right, and until the count is final.
_FILTER = """([box, text]) => import(new URL("static/events.js", location)).then(({ on }) =>
  new Promise((resolve) => {
    const input = document.getElementById(`filter-${box}`), start = performance.now();
    let screen, done;
    on("state", ({ generation, unsearched, rows }) => {
      if (done || generation <= (window.measured ?? 1)) return;
      if (!unsearched || rows.length > 25) screen ??= performance.now() - start;
      if (unsearched) return;
      [done, window.measured] = [true, generation];
      resolve([screen, performance.now() - start]);
    });
    input.value = text;
    input.dispatchEvent(new Event("input", { bubbles: true }));
  }))"""

# The message to select and the field to plot, for TetriNET and for Ribbon.
PLOTS = (("f", "player"), ("replay", "data.provisioned"))

# Milliseconds from the click until the plot is on the screen, and until it has all its values.
_PLOT = """async (button) => {
  const area = document.getElementById("plot-area"), start = performance.now();
  const until = async (holds) => {
    while (!holds()) await new Promise(requestAnimationFrame);
    return performance.now() - start;
  };
  button.click();
  const drawn = await until(() => area.querySelector("polyline"));
  return [drawn, await until(() => area.ariaBusy === "false")];
}"""

# The time of each frame of a fast scroll, and whether rows filled the screen in it.
_SCROLL = """async () => {
  const list = document.getElementById("list"), rows = document.getElementById("list-space");
  const frame = () => new Promise(requestAnimationFrame), frames = [];
  list.scrollTop = list.scrollHeight / 2;
  await new Promise((resolve) => setTimeout(resolve, 300));
  for (let last = await frame(); frames.length < 120; ) {
    list.scrollTop += 80;
    const now = await frame();
    const filled = rows.lastChild.offsetTop >= list.scrollTop + list.clientHeight;
    frames.push([now - last, filled]);
    last = now;
  }
  return frames;
}"""


def open_page(browser, proxy):
    page = browser.new_page(viewport={"width": 1440, "height": 860})
    page.goto(proxy.process.wait_for_stderr(LINK)[1])
    page.wait_for_selector("#list .row")
    return page


def cost_to_traffic(bench, browser, name, script):
    def round_trip(proxy):
        figures = measures.round_trip(proxy, bench.seconds / 6)
        wait_until_idle(proxy.process)  # or its indexing would slow the next contestant
        return figures

    plain, watched = midwire(name), midwire(name, "--ui")
    with running(bench, script, {"off": plain, "open": watched, "frozen": watched}) as proxies:
        pages = [open_page(browser, proxies[state]) for state in ("open", "frozen")]
        debugger = pages[1].context.new_cdp_session(pages[1])
        debugger.send("Debugger.enable")
        debugger.send("Debugger.pause")
        figures = bench.interleave(proxies, round_trip, bench.repeats * 3)
        for page in pages:
            page.close()
    table = Table(f"A round trip with the inspector's page, {name}", list(proxies))
    for state in "open", "frozen":
        table.add(f"median, {state}", "µs", figures["median"], (state, "off"), at_most(1.25))
    table.add("99th percentile, open", "µs", figures["p99"], ("open", "off"), at_most(2))
    return table


def stream_at_rate(proxy, page, messages):
    """Milliseconds from the last of `messages`, sent at RATE, until the page lists it."""
    steps = cycle(proxy.steps)
    with proxy.connect() as peer:
        start = time.perf_counter()
        for sent in range(0, messages, 2 * BURST):
            time.sleep(max(0, start + sent / RATE - time.perf_counter()))
            burst, got = list(islice(steps, BURST)), []
            peer.sock.sendall(b"".join(step.frame for step in burst))
            while len(got) < BURST:
                got += peer.receive()
            peer.expect([step.expected for step in burst], got)
        proxy.catch_up(peer)
        end = time.perf_counter()
        page.wait_for_selector(f"#list .row:has-text('{LAST_WORD}')")
    return {"rate": messages / (end - start), "lag": (time.perf_counter() - end) * 1000}


def scroll(page):
    meter = page.context.new_cdp_session(page)
    meter.send("Performance.enable", {"timeDomain": "threadTicks"})
    frames = page.evaluate(_SCROLL)
    metrics = {
        each["name"]: each["value"] for each in meter.send("Performance.getMetrics")["metrics"]
    }
    return {
        "frame": statistics.quantiles([took for took, _ in frames], n=20)[-1],
        "work": metrics["TaskDuration"] * 1000 / len(frames),
        "blank": sum(not filled for _, filled in frames),
    }


def plot(page, proxy, name, path):
    page.evaluate(_FILTER, ["selector", name])
    page.locator("#list .row").last.click()
    button = page.get_by_role("button", name=f"Plot {path}", exact=True)
    button.wait_for()
    before = proxy.process.cpu_seconds()
    drawn, whole = button.evaluate(_PLOT)
    work = (proxy.process.cpu_seconds() - before) * 1000
    page.click("#plot-close")
    page.click("#follow")
    return {"plot": drawn, "whole plot": whole, "plot work": work}


def wait_until_idle(process):
    before = -1
    while (now := process.cpu_seconds()) - before > 0.01:
        before = now
        time.sleep(0.3)  # indexing begins only after a lull


def when_full(bench, browser, name, script, column):
    with running(bench, script, {"it": midwire(name, "--quiet", "--ui")}) as proxies:
        proxy = proxies["it"]
        page, empty = open_page(browser, proxy), proxy.process.memory()
        figures = stream_at_rate(proxy, page, bench.pick(5, 1) * RATE)
        with proxy.connect() as peer:
            proxy.exchanged = bench.pick(5, 1) * RATE // 2
            while 2 * proxy.exchanged < MESSAGES:
                measures.saturate(proxy, peer, 0.001)
        wait_until_idle(proxy.process)
        if page.locator("#status-evicted").is_visible():
            raise BenchError(f"the history does not hold {MESSAGES:,} {name} messages")
        figures["memory"] = proxy.process.memory() - empty
        figures["counted"] = float(page.inner_text("#status-history").split()[1])
        figures |= scroll(page)
        page.click("#follow")
        for kind, (box, *texts) in FILTERS.items():
            figures[kind], figures[kind, "all"] = page.evaluate(_FILTER, [box, texts[column]])
            page.evaluate(_FILTER, [box, ""])
        figures |= plot(page, proxy, *PLOTS[column])
        page.fill("#filter-selector", FILTERS["a common field value"][1 + column])
        figures["meanwhile"] = measures.round_trip(proxy, 0.2)["p99"] / 1000
        page.close()
    return figures


def run(bench):
    if not chromium.PATH:
        raise BenchError("chromium is not installed; docs/performance.md lists what is needed")
    scripts = {"tetrinet": tetrinet.script(), "ribbon": ribbon.script()}
    with chromium.chromium() as browser:
        for name, script in scripts.items():
            yield cost_to_traffic(bench, browser, name, script)
        full = {
            name: when_full(bench, browser, name, script, column)
            for column, (name, script) in enumerate(scripts.items())
        }
    table = Table(f"The inspector with {MESSAGES:,} messages", list(scripts))

    def add(label, unit, figure, goal=None):
        table.add(label, unit, {name: full[name][figure] for name in full}, goal=goal)

    add("messages a second, to a page that follows", "", "rate")
    add("until the last of them is listed", "ms", "lag", at_most(500))
    add("memory of the history", "MiB", "memory")
    add("the same, by its own count", "MiB", "counted")
    add("scrolling: a frame, 95th percentile", "ms", "frame", at_most(34))
    add("scrolling: the page's CPU time for a frame", "ms", "work", at_most(16))
    add("scrolling: frames of 120 with rows missing", "", "blank")
    for kind in FILTERS:
        add(f"filter by {kind}: the screen", "ms", kind, at_most(200))
        add(f"filter by {kind}: the final count", "ms", (kind, "all"))
    add("a round trip during that, 99th percentile", "ms", "meanwhile")
    add("a plot: on the screen", "ms", "plot", at_most(300))
    add("a plot: with all its values", "ms", "whole plot")
    add("a plot: midwire's CPU time", "ms", "plot work")
    yield table
