from midwire import Event, Pipeline, load_protocol
from midwire.capture import write_capture
from tests.support.inspector import LINK, Talk


def test_the_list_and_the_detail_tell_what_never_arrived(cli):
    connection = Pipeline(load_protocol("websocket")).new_connection()
    plain, secret = (
        connection.read("client", "text", data, 1.8e9) for data in (b"hi", b'{"token": "hunter22"}')
    )
    ping = Event("ping", connection, 1.8e9, "client", data=b"1")
    plain.undelivered = secret.undelivered = ping.undelivered = "the server closed it"
    waiting = Event("waiting", connection, 1.8e9, "server", "7 bytes wait")
    write_capture(cli.folder / "a.jsonl", [plain, secret, ping, waiting])
    with Talk(cli.start("show", "a.jsonl", "--ui").stderr.wait_for(LINK)[1]) as talk:
        talk.wait_for_total(5)
        rows = talk.rows("")
        assert [row["marks"] for row in rows] == ["", *["undelivered"] * 3, "trouble"]
        assert (rows[4]["name"], rows[4]["summary"]) == ("waiting", "7 bytes wait")
        note = "Undelivered: the server closed it"
        assert talk.select(position=1)["notes"] == talk.select(position=2)["notes"] == [note]
        assert talk.select(position=3)["lines"][-1] == note
        assert len(talk.rows("", "undelivered")) == 3
