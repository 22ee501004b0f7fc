import os

from midwire.system.ports import free_port


def test_neighbouring_processes_never_draw_the_same_port(monkeypatch):
    drawn = []
    for pid in 1000, 1001:
        monkeypatch.setattr(os, "getpid", lambda pid=pid: pid)
        drawn.append({free_port(datagrams=False) for _ in range(400)})
    assert drawn[0].isdisjoint(drawn[1])
