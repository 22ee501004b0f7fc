import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support.command import Commands
from tests.support.peers import Peers

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _no_skips_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _no_skips_in_ci((yield))


def _no_skips_in_ci(report):
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"nothing may be skipped in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session", autouse=True)
def _leave_the_users_settings_alone(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
        yield


@pytest.fixture(scope="session")
def corpus():
    """The folder of other people's recordings."""
    if not os.environ.get("MIDWIRE_CORPUS"):
        pytest.skip("MIDWIRE_CORPUS does not name a folder of outside recordings")
    return Path(os.environ["MIDWIRE_CORPUS"])


@pytest.fixture
def cli(tmp_path):
    """The real `midwire` command, run in a folder of its own."""
    with Commands(tmp_path) as commands:
        yield commands


@pytest.fixture
def peers():
    """Plain blocking sockets on loopback, closed when the test ends."""
    with Peers() as sockets:
        yield sockets
