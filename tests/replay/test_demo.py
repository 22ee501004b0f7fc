import re

import pytest


@pytest.mark.parametrize(
    ("game", "override"),
    [((), "starting_level: 1 -> 10 by override"), (("ribbon",), "lines: 4 -> 0 by override")],
)
def test_the_demo_shows_a_log_an_override_and_a_mutation(cli, game, override):
    demo = cli("demo", *game)
    assert override in demo.stdout
    assert re.search(r" -> .* by fuzz", demo.stdout)
    assert 10 < len(demo.stdout.splitlines()) < 30
    assert not re.search("warning|error", demo.stderr)
    suggested = re.findall(r"^  midwire (describe|show) (.*)", demo.stderr, re.MULTILINE)
    assert len(suggested) == 2
    for command, arguments in suggested:
        assert cli(command, *arguments.split()).stdout


def test_with_the_inspector_it_plays_again_until_it_is_interrupted(cli):
    demo = cli.start("demo", "--ui", "ribbon")
    demo.stderr.wait_for(r"inspector: http://127\.0\.0\.1:\d+")
    demo.stdout.wait_for("#2 +server> hello")
    assert "Try next" in demo.stop().stderr.text
