"""The TetriNET job after STARTTLS.

mitmproxy picks a connection's layers once, so this layer carries the first line each way, and then
hands over to mitmproxy's own TLS and TCP layers.
"""

from message_log import log
from mitmproxy.proxy import commands, events, layer, layers
from tetrinet import decode, done, tcp_message

__all__ = ["done", "next_layer", "tcp_message"]


class StartTls(layer.Layer):
    secured = None

    def _handle_event(self, event):
        client, server = self.context.client, self.context.server
        if self.secured:
            yield from self.secured.handle_event(event)
        elif isinstance(event, events.Start) and not server.connected:
            yield commands.OpenConnection(server)
        elif isinstance(event, events.DataReceived):
            from_client = event.connection is client
            log.write("client" if from_client else "server", *decode(event.data[:-1].decode()))
            yield commands.SendData(server if from_client else client, event.data)
            if not from_client:
                self.secured = layers.ServerTLSLayer(self.context)
                self.secured.child_layer = layers.ClientTLSLayer(self.context)
                self.secured.child_layer.child_layer = layers.TCPLayer(self.context)
                yield from self.secured.handle_event(events.Start())


def next_layer(data):
    data.layer = StartTls(data.context)
