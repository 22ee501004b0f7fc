"""What the `midwire` script runs. It stands outside the package so that it comes before it."""

import gc


def main() -> None:
    # Importing makes no garbage, yet collecting meanwhile takes a fifth of the start-up. Afterwards
    # the usual threshold would scan each batch of messages several times on its way to the log.
    gc.disable()
    from midwire import cli

    gc.freeze()
    gc.set_threshold(4000)
    gc.enable()
    cli.main()
