"""The two servers with deep bugs: their recordings, their commands, and a way to each bug."""

import re
import shlex

from tests.support.toolchains import build_with_afl, modern_python
from tests.targets.games import FOLDER

STORE_RECORDING, HOTEL_RECORDING = FOLDER / "store.jsonl", FOLDER / "hotel.jsonl"

STORE_BUGS = {
    1: ["HELLO ~op#"],
    2: ["HELLO a", "GET sys:/"],
    3: ["HELLO a", "SET k v", "RANGE k 37 52"],
    4: ["HELLO a", "SET k v", "EXPIRE k 1592594996"],
    5: ["HELLO a", "VERIFY 7ab1e5ed"],
    6: ["HELLO a", "MOVE 23 11"],
    7: ["HELLO a", "CONFIG REWRITE"],
    8: ["HELLO a", "DEBUG SEGMENTS"],
    9: ["HELLO a", "SET k v", "COMPACT"],
    10: ["HELLO a", "SET k v", "RENAME k k"],
    11: ["HELLO a", *["BEGIN"] * 9],
    12: ["HELLO a", "WATCH", "FREEZE", "FLUSH"],
}
HOTEL_BUGS = {
    1: ["login a", "book 13 27"],
    2: ["login a", "stay 2 29"],
    3: ["login a", "book 1 1", *["guest b"] * 9],
    4: ["login a", "note {%if"],
    5: ["login a", "coupon VIP-"],
    6: ["login a", "pay 73519046"],
    7: ["login a", "key 5afec0de"],
    8: ["login a", "report arrears"],
    9: ["login a", "order oysters"],
    10: ["login a", "book 1 1", "upgrade"],
    11: ["login a", "book 1 1", "guest b", "evict b"],
    12: ["login a", "lock", "tally", "reopen"],
}


def store_target(folder, *, correct=False, comparisons=True):
    flags = ["-pthread", "-DCORRECT"] if correct else ["-pthread"]
    program = folder / ("correct_store" if correct else "store")
    build_with_afl(FOLDER / "store_server.c", program, *flags, comparisons=comparisons)
    return f"{shlex.quote(str(program))} {{port}}"


def hotel_target(*, correct=False):
    command = shlex.join([modern_python(), str(FOLDER / "hotel_server.py")]) + " {port}"
    return f"{command} --correct" if correct else command


def bug_in(output):
    """The number of the bug that a server's output tells of, or None."""
    match = re.search(r"planted bug (\d+)", output)
    return int(match[1]) if match else None
