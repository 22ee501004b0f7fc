"""Playing the client of Engine.IO, the transport under Socket.IO.

Sending the recorded requests again fails, even with a new session id in them. Which packets share a
poll, and which wait for the WebSocket, is a matter of timing; a poll too many ends the session, and
one too few loses answers; and heartbeats come by the server's clock.

So `sessions` makes one connection of each recorded session, which holds only what the two ends said
to each other, and `client` plays that through a `carrier`, as a real client would.
"""
