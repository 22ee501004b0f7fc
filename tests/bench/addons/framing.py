"""mitmproxy hands an addon TCP data as it was read, so the addon finds the messages."""


def whole_messages(flow, end):
    """The newest chunk, and the messages that it completes. The rest is held back."""
    chunk = flow.messages.pop()  # or the flow would keep all its traffic in memory
    unfinished = flow.metadata.setdefault("unfinished", [b"", b""])
    side = chunk.from_client
    *messages, unfinished[side] = (unfinished[side] + chunk.content).split(end)
    return chunk, messages
