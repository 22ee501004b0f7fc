"""Debian's tetrinetx fixes its port and becomes a daemon."""

from tests.interop.namespace import Namespace
from tests.interop.tetrinet_peers import PORT, configure_tetrinetx
from tests.support.command import MIDWIRE
from tests.targets import games


def test_two_isolated_jobs_each_have_a_tetrinetx(tmp_path):
    with Namespace() as network:  # for its mounts
        configure_tetrinetx(network, tmp_path)
        peer = "--to", f"127.0.0.1:{PORT}", "--target", "tetrinetx", "--isolate", "--jobs", 2
        few = "--only", "lvl.level", "--cases", 2
        campaign = network.start(
            MIDWIRE, "fuzz", games.GAME, *peer, *few, "--out", tmp_path / "out"
        )
        assert campaign.wait() == 0
