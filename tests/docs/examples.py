"""Running the blocks of one page in a scratch folder, as a reader would from top to bottom.

- `sh` and `console`: each `midwire` command is run, and so are `cat`, `cp`, `echo`, `mkdir` and
  `printf` within the folder. The output that a `console` block shows must appear, times aside,
  unless it depends on a live peer; `...` stands for anything.
- `toml` is parsed, and loaded by midwire if it has rules.
- `python` is run by pytest if it has tests, loaded if it is a plugin, and else run as a script.
- A first line such as `# rules.toml` saves the block under that name.
- `<!-- protocol: NAME -->` says what the rules and plugins below it are for.
- `<!-- setup: COMMAND -->` makes a file that the reader is taken to have.
- `<!-- needs: WHAT -->` leaves the next block unrun: its commands are parsed, its imports resolved.
"""

import ast
import contextlib
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

from midwire import Options, assemble, load_protocol
from tests.docs import shell
from tests.docs.calls import Call, parse
from tests.docs.page import ROOT
from tests.support.command import PATIENCE

_HELPERS = ("cat", "cp", "echo", "mkdir", "printf")
_TIME = re.compile(r'\d\d:\d\d:\d\d\.\d+|(?<="time": )[\d.]+')


class Reader:
    def __init__(self, cli, peers):
        self._cli, self._peers, self._folder = cli, peers, cli.folder
        cli.env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{cli.env['PATH']}"
        for name in "captures", "docs/examples", "tests/targets":
            if (ROOT / name).is_dir():
                shutil.copytree(ROOT / name, self._folder / name)
        if (ROOT / "docs/examples").is_dir():
            shutil.copytree(ROOT / "docs/examples", self._folder, dirs_exist_ok=True)
        if (ROOT / "captures/tetrinet.jsonl").exists():
            shutil.copy(ROOT / "captures/tetrinet.jsonl", self._folder / "game.jsonl")

    def follow(self, block):
        match block.language:
            case "setup":
                self._execute("sh", "-ec", block.code)
            case "sh" | "bash" | "console":
                self._shell(block)
            case "toml":
                self._toml(block)
            case "python":
                self._python(block)
            case "":
                raise AssertionError("the fence names no language")

    def _shell(self, block):
        for line, shown in shell.transcript(block):
            words = re.findall(r"[\w.-]+", line)
            output = b""
            for command in shell.commands(line) if {"midwire", *_HELPERS} & set(words) else ():
                input = output if command.is_piped_to else b""
                if command.input_file and not block.needs:
                    input = (self._folder / command.input_file).read_bytes()
                if arguments := shell.midwire_arguments(command.words):
                    parse(arguments)
                    output = b"" if block.needs else self._midwire(arguments, input, shown, line)
                elif command.words[0] in _HELPERS and _stays_in_folder(command) and not block.needs:
                    output = self._execute("bash", "-c", '"$@"', "-", *command.words, input=input)
                else:
                    output = b""
                    continue
                if command.output_file and _stays_in_folder(command):
                    (self._folder / command.output_file).write_bytes(output)

    def _midwire(self, arguments, input, shown, line):
        finds_fault = arguments[0] == "check" and any("does not" in each for each in shown)
        status = 2 if any(each.startswith("error: ") for each in shown) else int(finds_fault)
        outputs = Call(arguments, self._cli, self._peers).run(input, status)
        if outputs and "|" not in line.rpartition("midwire")[2]:
            check_shown(shown, "".join(outputs))
        return outputs[0].encode() if outputs else b""

    def _toml(self, block):
        path = self._save(block, "toml")
        if "rule" in tomllib.loads(block.code):
            self._load(block, Options(rules=path))

    def _python(self, block):
        path, tree = self._save(block, "py"), ast.parse(block.code)
        if block.needs:
            imports = [each for each in tree.body if isinstance(each, ast.Import | ast.ImportFrom)]
            exec("\n".join(line for line in map(ast.unparse, imports) if "midwire" in line), {})
        elif re.search(r"^(async )?def test_", block.code, re.MULTILINE):
            self._execute(sys.executable, "-m", "pytest", "-q", "-Werror", path)
        elif re.search(r"^@on\b|^class \w+\(Plugin\)", block.code, re.MULTILINE):
            self._load(block, Options(plugin=[path]))
        elif re.search(r"^protocol = ", block.code, re.MULTILINE):
            self._cli("describe", path)
        else:
            self._execute(sys.executable, path)

    def _save(self, block, extension):
        path = self._folder / (block.file_name or f"example_{block.line}.{extension}")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(block.code)
        return path

    def _load(self, block, options):
        with contextlib.chdir(self._folder):
            assemble(load_protocol(block.protocol), options).close()

    def _execute(self, *words, input=b""):
        settings = {"cwd": self._folder, "env": self._cli.env, "timeout": 2 * PATIENCE}
        result = subprocess.run(words, input=input, capture_output=True, **settings)
        assert result.returncode == 0, (result.stdout + result.stderr).decode()[-3000:]
        return result.stdout


def _stays_in_folder(command):
    places = [command.output_file]
    places += command.words[1:] if command.words[0] not in ("echo", "printf") else []
    return not any(re.search(r"^[/~]|\$|\.\.", place) for place in places)


def check_shown(shown, output):
    def plain(text):
        return " ".join(_TIME.sub("TIME", text).split())

    for line in shown:
        pattern = ".*".join(re.escape(part.strip()) for part in plain(line).split("..."))
        assert re.search(pattern, plain(output)), f"{line!r} is not in:\n{output[:3000]}"
