"""A private CA for a test's own servers and clients."""

import ssl

import trustme

from .peers import Peer


class Credentials:
    """`ca`, `server` and `client` are PEM files in the command's folder; the last two hold keys."""

    def __init__(self, cli):
        self.authority = trustme.CA()
        self.ca = cli.write("upstream-ca.pem", self.authority.cert_pem.bytes())
        self.server = self._issue(cli, "server.pem", "localhost", "127.0.0.1")
        self.client = self._issue(cli, "client.pem", "client.test")
        self.midwire_ca = cli.folder / "config" / "midwire" / "ca.pem"
        self.reading = "--starttls", "--upstream-ca", self.ca

    def serving(self, protocols=()):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.server)
        context.num_tickets = 0  # now and then they hang the threaded client of `websockets`
        if protocols:
            context.set_alpn_protocols(protocols)
        return context

    def trusting_midwire(self, protocols=()):
        context = ssl.create_default_context(cafile=self.midwire_ca)
        context.set_alpn_protocols(protocols)
        return context

    def trusting_server(self):
        return ssl.create_default_context(cafile=self.ca)

    def _issue(self, cli, file, *names):
        return cli.write(
            file, self.authority.issue_cert(*names).private_key_and_cert_chain_pem.bytes()
        )


def secured(peers, peer, context, name=None):
    """`peer` after its handshake: as a client that asks for `name`, or with none, as a server."""
    wrapped = context.wrap_socket(peer.socket, server_side=name is None, server_hostname=name)
    return Peer(peers.enter_context(wrapped))


def client_hello(name="localhost", protocols=()):
    context, outgoing = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), ssl.MemoryBIO()
    context.set_alpn_protocols(protocols)
    try:
        context.wrap_bio(ssl.MemoryBIO(), outgoing, server_hostname=name).do_handshake()
    except ssl.SSLWantReadError:
        return outgoing.read()
    raise AssertionError("a handshake cannot finish with nobody")
