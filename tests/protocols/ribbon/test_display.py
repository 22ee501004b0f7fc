"""`decode`, `describe` and the pictures."""

from midwire import Pipeline, load_protocol
from midwire.grammar import Mark
from tests.support import ribbon as r

PROTOCOL = load_protocol("ribbon")


def test_a_replay_is_a_line_that_a_player_can_read(cli):
    frames = [r.key(31, "moveLeft"), r.key(35, "moveLeft", "keyup"), r.framed(r.attack(40, 4))]
    frames += [
        r.framed(r.interaction(58, 2, kind)) for kind in ("interaction", "interaction_confirm")
    ]
    packets = [r.extracted(r.replay(5, *frames)), r.batch(r.PING, r.standard(r.replay(6)))]
    packets.append(r.standard(r.replay(7, {"type": "keydown"})))
    lines = cli("decode", "ribbon", "--hex", input="\r\n".join(map(bytes.hex, packets))).stdout
    played, ping, idle, odd = (" ".join(line.split()[1:]) for line in lines.splitlines())
    assert played == (
        "replay id=5 frames 31-58: +moveLeft -moveLeft garbage 4 (column 3, from bob) "
        "garbage 2 (column 3, from bob) confirmed 2 (column 3, from bob) listenID=4001"
    )
    assert (ping, idle) == ("ping", "replay id=6 no frames listenID=4001")
    assert "[{'type': 'keydown'}]" in odd


def test_describe_knows_replay_in_full(cli):
    text = cli("describe", "ribbon", "replay").stdout
    for word in "listenID", "rotate180", "subframe", "provisioned", "sent_frame", ".amt", ".board":
        assert word in text


def test_every_command_builds_from_its_own_example():
    connection = Pipeline(PROTOCOL).new_connection()
    for type in PROTOCOL.types:
        fields = type.shape.example()
        assert list(type.shape.problems(fields)) == []
        message = connection.read(type.senders[0], "binary", type.grammar.encode(fields), 0)
        assert (message.type, message.view) == (type, fields)


def test_keys_garbage_and_the_board_are_drawn():
    board = [[None] * 2] * 3 + [["t", "gb"]]
    full = {"frame": 40, "type": "full", "data": {"game": {"board": board}}}
    events = [r.interaction(35, 4, kind) for kind in ("interaction", "interaction_confirm")]
    replays = [
        r.replay(1, r.key(20, "hold", subframe=0.5)),
        r.replay(2, r.key(25, "hardDrop"), listen_id="another player"),
        r.replay(3, r.key(31, "hold", "keyup"), *map(r.framed, events), full),
    ]
    connection, scene = Pipeline(PROTOCOL).new_connection(), None
    for replay in replays:
        message = connection.read("server", "binary", r.standard(replay), 0)
        scene = PROTOCOL.follow(scene, message)
    timeline, grid = PROTOCOL.draw(scene, message)
    assert timeline.marks == [Mark("hold", 20.5, 31), Mark("garbage", 35, 35, "4 from bob")]
    assert grid.rows == ["  ", "t#"]
