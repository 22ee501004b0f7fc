"""`words` between Python's SMTP client and aiosmtpd."""

import base64
import smtplib
import socket

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

PASSWORD = "correct-horse"
BODY = b"Subject: two  spaces\r\n\r\n  indented \xff\r\n.dotted\r\n"


class Mailbox:
    async def handle_DATA(self, server, session, envelope):
        self.envelope = envelope
        return "250 OK"

    def check_login(self, server, session, envelope, mechanism, login):
        return AuthResult(success=login.password == PASSWORD.encode(), handled=False)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("mechanism", ["PLAIN", "LOGIN"])
def test_a_mail_is_redirected_and_its_login_hidden(cli, mechanism):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    mailbox = Mailbox()
    settings = {"authenticator": mailbox.check_login, "auth_require_tls": False}
    server = Controller(mailbox, "127.0.0.1", port, server_hostname="mail.test", **settings)
    server.start()
    cli.callback(server.stop)
    rule = "rcpt.args[0]=TO:<someone.else@mail.test>"
    proxy = cli.proxy("words", port, "--set", rule, "--record", "mail.jsonl")

    with smtplib.SMTP("127.0.0.1", proxy.port, local_hostname="client.test") as client:
        client.ehlo()
        client.user, client.password = "ann", PASSWORD
        client.auth(mechanism, getattr(client, f"auth_{mechanism.lower()}"))
        client.sendmail("ann@client.test", "bob@mail.test", BODY)

    assert mailbox.envelope.rcpt_tos == ["someone.else@mail.test"]
    assert mailbox.envelope.original_content == BODY
    assert "0 undecodable" in proxy.stop().stderr.text
    assert "250-auth args=['LOGIN', 'PLAIN']" in " ".join(proxy.stdout.text.split())
    secret = base64.b64encode(
        f"\0ann\0{PASSWORD}".encode() if mechanism == "PLAIN" else PASSWORD.encode()
    )
    for text in proxy.stdout.text, (cli.folder / "mail.jsonl").read_text():
        assert secret.decode().lower() not in text.lower()
        assert secret.hex() not in text
