import subprocess
import sys

USERS_TESTS = """
import socket, sys

def test_unused():
    assert "pytest_midwire" in sys.modules
    assert not {"midwire", "construct", "loguru"} & set(sys.modules)

def test_handler_fails(midwire_proxy):
    with socket.create_server(("127.0.0.1", 0)) as server:
        proxy = midwire_proxy("lines", to=server.getsockname())

        @proxy.on("text")
        def check(message):
            assert message.fields["text"] == "right"

        with socket.create_connection((proxy.host, proxy.port)) as client:
            client.sendall(b"wrong\\n")
            server.accept()[0].recv(10)

def test_proxy_has_stopped():
    import threading
    assert threading.active_count() == 1
"""


def test_it_is_idle_until_used_and_a_handler_fails_the_test_itself(tmp_path):
    (tmp_path / "test_user.py").write_text(USERS_TESTS)
    command = [sys.executable, "-m", "pytest", "-q"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert "1 failed, 2 passed in" in output
    assert "assert 'wrong' == 'right'" in output
