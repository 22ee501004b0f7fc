"""Which output is a fault, with what real runtimes wrote and no process."""

import random
import re

import pytest

from midwire import UsageError
from midwire.replay.monitor import Monitor, OutputRules

PYTHON = """\
ERROR:root:lost a client
Traceback (most recent call last):
  File "/srv/bank.py", line 9, in attend
    answer(line)
  File "/srv/bank.py", line 4, in answer
    return gold[name]
           ~~~~^^^^^^
KeyError: 'bob'
"""
CHAINED = f"""\
{PYTHON}
During handling of the above exception, another exception occurred:

Traceback (most recent call last):
  File "/srv/bank.py", line 11, in attend
    client.sendall(b"no")
BrokenPipeError: [Errno 32] Broken pipe
"""
GROUP = """\
  + Exception Group Traceback (most recent call last):
  |   File "/srv/bank.py", line 20, in main
  |     async with trio.open_nursery():
  | ExceptionGroup: Exceptions from Trio nursery (1 sub-exception)
  +-+---------------- 1 ----------------
    | Traceback (most recent call last):
    |   File "/srv/bank.py", line 4, in answer
    |     return gold[name]
    | KeyError: 'bob'
    +------------------------------------
"""
NODE = """\
caught: TypeError: Cannot set properties of undefined (setting 'gold')
    at answer (/srv/bank.js:8:73)
    at Socket.<anonymous> (/srv/bank.js:18:46)
    at Socket.emit (node:events:517:28)
"""
GO = """\
2027/01/02 17:08:00 recovered from panic: runtime error: index out of range [14] with length 0
goroutine 19 [running]:
runtime/debug.Stack()
\t/usr/lib/go/src/runtime/debug/stack.go:26 +0x5e
panic({0x51a3e0?, 0xc000018108?})
\t/usr/lib/go/src/runtime/panic.go:792 +0x132
main.handle({0xc000016078?, 0x15?})
\t/srv/bank.go:3 +0x85
created by main.main in goroutine 1
\t/srv/bank.go:5 +0xd5
"""
JAVA = """\
Exception in thread "Thread-3" java.lang.IllegalStateException: negative
\tat Bank.add(Bank.java:12)
\tat java.base/java.lang.Thread.run(Thread.java:840)
"""
RUST = """\
thread '<unnamed>' panicked at src/main.rs:3:209:
index out of bounds: the len is 0 but the index is 21
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace
"""
ASAN = """\
==7==ERROR: AddressSanitizer: heap-buffer-overflow on address 0x602000000018 at pc 0x55d0c4e0f3a1
WRITE of size 1 at 0x602000000018 thread T0
    #0 0x55d0c4e0f3a0 in go_wrong bank.c:18
    #1 0x55d0c4e0f52b in attend bank.c:28

allocated by thread T0 here:
    #0 0x7f3a1c2b89cf in __interceptor_malloc asan_malloc_linux.cpp:69

SUMMARY: AddressSanitizer: heap-buffer-overflow bank.c:18 in go_wrong
"""
IN_PYTHON = "bank.py:4 answer"
REPORTS = {
    "python": (PYTHON, "KeyError", IN_PYTHON),
    "prefixed": ("".join(f"web-1 | {x}\n" for x in PYTHON.splitlines()), "KeyError", IN_PYTHON),
    "coloured": (PYTHON.replace("KeyError", "\x1b[31mKeyError\x1b[0m"), "KeyError", IN_PYTHON),
    "crlf": (PYTHON.replace("\n", "\r\n"), "KeyError", IN_PYTHON),
    "group": (GROUP, "KeyError", IN_PYTHON),
    "node": (NODE, "TypeError", "answer (bank.js:8:73)"),
    "json": (
        '{"stack":"' + NODE.replace("\n", r"\n") + '"}\n',
        "TypeError",
        "answer (bank.js:8:73)",
    ),
    "go": (GO, "a panic", "bank.go:3 main.handle"),
    "go, no stack": ("oops runtime error: integer divide by zero\n", "a panic", "runtime error"),
    "go, own panic": ("Recovered in handler negative gold\n", "a panic", "Recovered in handler"),
    "java": (JAVA, "IllegalStateException", "Bank.add(Bank.java:12)"),
    "rust": (RUST, "a panic", "src/main.rs:3:209"),
    "ruby": (
        "bank.rb:4:in `add': divided by 0 (ZeroDivisionError)\n",
        "ZeroDivisionError",
        "bank.rb:4",
    ),
    "asan": (ASAN, "a report of AddressSanitizer: heap-buffer-overflow", "go_wrong bank.c:18"),
    "ubsan": (
        "bank.c:19:4: runtime error: signed integer overflow\n",
        "undefined behaviour",
        "bank.c:19:4",
    ),
    "assert": (
        "bank: bank.c:7: add: Assertion `n >= 0' failed.\n",
        "a failed assertion",
        "bank.c:7",
    ),
}


def fed(text, *sent, **rules):
    monitor = Monitor(OutputRules(**rules))
    for each in sent:
        monitor.note_sent(each.encode())
    monitor.feed(text.encode())
    return monitor


@pytest.mark.parametrize(("text", "name", "place"), REPORTS.values(), ids=REPORTS)
def test_a_report_is_one_fault_however_it_is_cut_into_reads(text, name, place):
    [whole] = fed(text).faults
    assert whole.name == name and whole.stack[0].startswith(place)
    rng = random.Random(1)
    for most in (1, 7, 90):
        monitor, data = Monitor(), ("hello\n" * 20 + text + "bye\n" * 20).encode()
        while data:
            size = rng.randint(1, most)
            monitor.feed(data[:size])
            data = data[size:]
        assert [each.key for each in monitor.faults] == [whole.key]


@pytest.mark.parametrize(
    "text",
    [
        "ERROR: refused a message: Exception in the request\n",
        "got b'Traceback (most recent call last):'\n",
        "listening\n  at 127.0.0.1:9000 since noon\n",
        "(node:7) DeprecationWarning: Buffer() is old\n    at show (node:buffer:1:2)\n",
        "recovered in 5 ms; recovered 3 sessions; don't panic\n",
        CHAINED,
        NODE.replace("TypeError: Cannot set", "Error: read ECONNRESET"),
        JAVA + "Caused by: java.net.SocketException: Connection reset\n\tat Io.read(Io.java:1)\n",
        RUST.replace("index out of bounds", "Err value: Os { code: 32, kind: BrokenPipe }"),
    ],
)
def test_what_is_no_fault(text):
    assert fed(text).faults == []


@pytest.mark.parametrize("text", [text for text, _, _ in REPORTS.values()], ids=REPORTS)
def test_an_echo_is_no_fault(text):
    assert fed(text, text).faults == []


def test_a_report_that_quotes_the_input_is_no_echo():
    assert fed(PYTHON, "Traceback (most recent call last): 'bob'").faults
    assert fed("gold went missing\n", '{"gold": 1}', fail_on=["gold"]).faults
    assert not fed("say: FATAL attraction\n", "FATAL attraction", fail_on=["FATAL"]).faults


def test_the_input_in_a_message_does_not_split_a_bug():
    text = PYTHON + PYTHON.replace("bob", "AAAA") + "BUG: bad n 5\nBUG: bad n -1 'x'\n"
    assert len({each.stack for each in fed(text, fail_on="BUG").faults}) == 2


@pytest.mark.parametrize("allowed", ["KeyError", "^ERROR:root:lost", "in answer$"])
def test_allowed_output(allowed):
    [fault] = fed(PYTHON + "\n" + NODE, allow_output=[allowed]).faults
    assert fault.name == "TypeError"


def test_allowing_comes_before_failing_and_a_bad_pattern_is_named():
    rules = {"fail_on": ["^E "], "allow_output": ["harmless"]}
    assert [each.text for each in fed("E harmless\nE grave\n", **rules).faults] == ["E grave"]
    with pytest.raises(UsageError, match=r"--allow-output: '\(' is no regular expression"):
        OutputRules(allow_output=["("])


def test_a_usual_fault_hides_no_other_and_its_loose_key_outlives_an_edit():
    [usual] = fed(PYTHON).faults
    moved = fed(PYTHON.replace("line 4", "line 5"))
    moved.usual.add(usual.key)
    assert moved.faults
    moved.usual.add(usual.loose_key)
    assert not moved.faults


def in_thread(function, line, title):
    return f"""\
Exception in thread Thread-{line} (attend):
Traceback (most recent call last):
  File "/lib/threading.py", line 982, in run
    self._target()
  File "/srv/bank.py", line {line}, in {function}
    check(line)
    ^^^^^
{title}
"""


USUAL = in_thread("greet", 20, "LookupError: no motd")
BUG = in_thread("add", 30, "ValueError: negative")
OTHER_BUG = in_thread("pay", 40, "json.decoder.JSONDecodeError: Expecting value")


def mixtures(*texts):
    """As threads write them at once: in Python's own pieces, and each thread's in order."""
    rng, piece = random.Random(1), re.compile(r"Traceback.*\n|  File.*\n|    |\^|\n|.+")
    for _ in range(60):
        threads, mixed = [piece.findall(text) for text in texts], ""
        while threads := [each for each in threads if each]:
            mixed += rng.choice(threads).pop(0)
        yield mixed


@pytest.mark.parametrize(
    ("texts", "bugs"),
    [
        ((USUAL, USUAL), ()),
        ((USUAL, USUAL, USUAL), ()),
        ((USUAL, CHAINED), ()),
        ((USUAL, "error: refused\nConnected: bob\n" * 2), ()),
        ((BUG, "error: refused\nConnected: bob\n" * 2), (BUG,)),
        ((USUAL, BUG), (BUG,)),
        ((BUG, BUG), (BUG,)),
        ((USUAL, USUAL, OTHER_BUG), (OTHER_BUG,)),
    ],
    ids=range(8),
)
def test_tracebacks_that_threads_mix_are_told_apart(texts, bugs):
    monitor = fed(USUAL + CHAINED + "\n" * 9)
    monitor.usual.update(fault.key for fault in monitor.take())
    stacks = {fed(text).faults[0].stack for text in bugs}
    for mixed in mixtures(*texts):
        monitor.reset()
        for line in mixed.splitlines(keepends=True):
            monitor.feed(line.encode())
        assert {fault.stack for fault in monitor.faults} == stacks, mixed


def test_two_new_tracebacks_that_mix_count_and_get_no_false_stack():
    true = {(), *(fed(text).faults[0].stack for text in (BUG, OTHER_BUG))}
    for mixed in mixtures(BUG, OTHER_BUG):
        stacks = {fault.stack for fault in fed(mixed).faults}
        assert stacks and stacks <= true, mixed


def test_the_reports_of_two_sanitized_workers_that_mix_get_no_false_stack():
    [fault] = fed("".join(line * 2 for line in ASAN.splitlines(keepends=True))).faults
    assert fault.is_mixed and not fault.stack


def test_half_a_report_is_waited_for():
    monitor = fed(ASAN.partition("SUMMARY")[0])
    assert monitor.is_reporting
    monitor.feed(b"SUMMARY: AddressSanitizer\n")
    assert not monitor.is_reporting


def test_a_fault_outlasts_a_flood_and_faults_are_bounded():
    monitor = fed(PYTHON + "x" * 3_000_000 + "\n" + "noise\n" * 50_000)
    assert "KeyError" in monitor.faults[0].text and "KeyError" not in monitor.output
    monitor.feed("".join(PYTHON.replace("line 4", f"line {n}") for n in range(200)).encode())
    assert len(monitor.faults) == 64 + 1
