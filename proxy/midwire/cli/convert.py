import signal
from pathlib import Path
from typing import Any

import click
from loguru import logger

from midwire import Options, Pipeline, UsageError
from midwire.capture import Capture, secrets_path, write_capture

from . import parameters as shared
from .capture_argument import capture_argument, prepare_for_bulk
from .progress import with_progress

_EXAMPLES = """\b
Examples:
  midwire convert game.jsonl game.pcapng
  midwire convert dump.pcap game.jsonl --protocol tetrinet --port 31457
  midwire convert browser.har session.jsonl
"""


@click.command("convert", epilog=_EXAMPLES)
@capture_argument
@click.argument("output", type=click.Path(path_type=Path, readable=False))
@shared.overwrite_option
@shared.decoding_options
def command(capture: Capture, output: Path, overwrite: bool, **settings: Any) -> None:
    """Write CAPTURE again, in the format that OUTPUT's extension names.

    It reads .jsonl, .pcap, .pcapng, .har, .ttr and .ttrm, and writes the first four. Secrets go to
    OUTPUT.secrets.
    """
    if output.exists() and output.samefile(capture.path):
        raise UsageError(f"{output} is the capture itself; name another file")
    pipeline = Pipeline(capture.protocol, options := capture.options(Options(**settings)))
    pipeline.live = False
    # Another protocol would not know what to set apart again.
    restores = capture.is_as_recorded or options.reveal_secrets
    items = capture.items(pipeline, secrets=restores, context=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the draft is removed
    prepare_for_bulk()
    shown = with_progress(items, "converting", lambda: capture.progress)
    write_capture(output, shown, overwrite=overwrite, pipeline=pipeline, notes=capture.notes)
    pipeline.close()
    secrets = secrets_path(output)
    if secrets.exists():
        logger.info("wrote {}, and its secrets to {}", output, secrets)
    else:
        logger.info("wrote {}", output)
