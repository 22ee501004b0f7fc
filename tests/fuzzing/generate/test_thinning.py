from midwire import Event, Pipeline, load_protocol
from midwire.fuzzing.generate.thinning import versions_of


def talk(connection, *lines):
    for line in lines:
        yield connection.read("client", "binary", line + b"\n", 0)
        yield connection.read("server", "binary", b"ok\n", 0)


def said(version):
    return [item.data.strip() for item in version.items if item.sender == "client"]


def test_a_rare_message_outlasts_the_routine_ones():
    connection = Pipeline(load_protocol("lines")).new_connection()
    moves = [b"MOVE %d" % number for number in range(6000)]
    first, second, *_, whole = versions_of(talk(connection, b"HI", *moves, b"BUY 3"), "client")
    assert said(first) == [b"HI", *moves[:3], b"BUY 3"] and len(first.items) == 10
    assert (first.left_out, len(said(second))) == (5997, 26)
    assert whole.is_cut_off and b"BUY 3" not in said(whole)


def test_a_late_connection_keeps_its_login():
    pipeline, items = Pipeline(load_protocol("lines")), []
    for last in [b"LOOK"] * 200 + [b"BUY"]:
        connection = pipeline.new_connection()
        items += [*talk(connection, b"HI", last), Event("close", connection, 0)]
    assert said(next(versions_of(items, "client"))) == [b"HI", b"LOOK"] * 3 + [b"HI", b"BUY"]


def test_a_short_recording_is_whole():
    items = list(talk(Pipeline(load_protocol("lines")).new_connection(), *[b"MOVE"] * 50))
    assert [version.items for version in versions_of(items, "client")] == [items]
