"""What a campaign is asked to do."""

import os
import shlex
from dataclasses import dataclass
from pathlib import Path

from ..capture import Capture
from ..options import Options
from ..replay import OutputRules, TargetSettings


@dataclass(frozen=True, kw_only=True)
class Plan:
    captures: list[Capture]
    out: Path
    corpus: Path
    words: list[bytes]
    """From `--dict`."""
    coverage: bool
    to: tuple[str, ...]
    listen: tuple[str, ...]
    target: str | None
    options: Options
    output_rules: OutputRules
    settings: TargetSettings
    seed: int
    cases: int | None
    deadline: float
    """On the monotonic clock."""
    jobs: int
    shard: tuple[int, int]

    def replay_command(self, case: Path) -> str:
        """A finding holds the bytes as edited, so only plugins, which may read answers, recur."""
        options = self.options
        words = ["midwire", "replay", str(case)]
        for address in self.to:  # a URL's query may be a token, and the capture's secrets have it
            words += ["--to", address.partition("?")[0]]
        for address in self.listen:
            words += ["--listen", address]
        named = {"target": self.target}
        upstream = "upstream_ca", "upstream_name", "upstream_cert", "upstream_key"
        for name in "tls_cert", "tls_key", *upstream:
            named[name.replace("_", "-")] = getattr(options, name)
        for name, value in named.items():
            if value:
                words += [f"--{name}", os.fspath(value)]
        for plugin in options.plugin:
            words += ["--plugin", os.fspath(plugin)]
        if options.starttls:
            words.append("--starttls")
        if options.insecure:
            words.append("--insecure")
        if options.keep_host:
            words.append("--keep-host")
        words += self.settings.as_arguments()
        return shlex.join(words + self.output_rules.as_arguments())
