"""When a save counts as over. Trio's clock is a mock, so the waits take no time."""

import pytest
import trio
from trio.testing import MockClock

from midwire import Watch

OLD, NEW = "first rule\nsecond rule\n", "first rule\nanother rule\n"


async def truncate_then_write(path):
    path.write_text("")
    await trio.sleep(1)
    path.write_text(NEW)


async def write_in_pieces(path):
    with path.open("w") as file:
        for piece in NEW.splitlines(keepends=True):
            await trio.sleep(4)
            file.write(piece)
            file.flush()


async def append_the_rest(path):
    path.write_text(NEW[:11])
    await trio.sleep(0.5)
    with path.open("a") as file:
        file.write(NEW[11:])


async def delete_then_rename(path):
    draft = path.with_suffix(".draft")
    draft.write_text(NEW)
    path.unlink()
    await trio.sleep(1)
    draft.rename(path)


def versions_read(path, save):
    path.write_text(OLD)
    watch, read = Watch(lambda: [path]), []

    async def main():
        with trio.move_on_after(60):
            async with trio.open_nursery() as nursery:
                nursery.start_soon(save, path)
                while True:
                    await watch.wait_for_save()
                    read.append(path.read_text())

    trio.run(main, clock=MockClock(autojump_threshold=0))
    return read


@pytest.mark.parametrize(
    "save", [truncate_then_write, write_in_pieces, append_the_rest, delete_then_rename]
)
def test_only_the_finished_file_is_read(tmp_path, save):
    assert versions_read(tmp_path / "rules.toml", save) == [NEW]


def test_a_file_that_stays_empty_and_open_is_read_in_the_end(tmp_path):
    async def empty(path):
        with path.open("w"):
            await trio.sleep_forever()

    assert versions_read(tmp_path / "rules.toml", empty) == [""]
