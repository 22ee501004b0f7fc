"""In Chromium, between Debian's TetriNET client and `tetrinetx`, in a network of their own."""

from urllib.parse import urlsplit

from playwright.sync_api import expect

from midwire.capture import open_capture
from tests.interop.namespace import Namespace
from tests.interop.tetrinet_peers import OPERATOR_PASSWORD, PORT, Player, start_tetrinetx
from tests.support.command import MIDWIRE, Running
from tests.support.flaky_relay import FlakyRelay
from tests.support.inspector import LINK
from tests.support.page import box, intercept, press, row, visit


def test_a_game_is_held_edited_and_saved_without_its_password(page, tmp_path):
    command = [MIDWIRE, "run", "tetrinet", "--listen", str(PORT), "--to", f"[::1]:{PORT}", "--ui"]
    with Namespace() as network, Running([*network.prefix, *command]) as proxy:
        start_tetrinetx(network, tmp_path)
        link = proxy.stderr.wait_for(LINK)[1]
        with FlakyRelay(urlsplit(link).port, network.socket) as relay:
            visit(page, relay.link_for(link))
            intercept(page, "newgame")
            alice = Player(network, tmp_path, "alice")
            proxy.stdout.wait_for("team")
            alice.say(f"/op {OPERATOR_PASSWORD}")
            alice.sees("security level is now")
            alice.say("/start")
            box(page, "starting_level").fill("42")
            press(page, "Forward")
            alice.sees(r"Level: +42\b")

            expect(row(page, "edited")).to_be_visible()
            assert OPERATOR_PASSWORD not in page.content()
            with page.expect_download() as download:
                press(page, "Save")
            download.value.save_as(saved := tmp_path / "saved.jsonl")

    assert OPERATOR_PASSWORD.encode().hex() not in saved.read_text()
    said = [(message.name, message.view) for message in open_capture(saved).messages()]
    assert ("pline", {"player": 1, "text": "/op " + "*" * len(OPERATOR_PASSWORD)}) in said
    assert [fields["starting_level"] for name, fields in said if name == "newgame"] == [42]
