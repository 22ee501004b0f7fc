"""Answer with the nonce that the live server has sent, in place of the recorded one."""

from midwire import Message, on


@on("*.nonce", sender="server")
def remember(message: Message) -> None:
    message.connection.state["nonce"] = message.fields["nonce"]


@on("*.nonce", sender="client")
def repeat(message: Message) -> None:
    message.fields["nonce"] = message.connection.state["nonce"]
