"""The local certificate authority. It is made once, and installed nowhere."""

import contextlib
import datetime
import os
import ssl
import tempfile
from pathlib import Path

import trustme
from loguru import logger

from ..errors import UsageError, explain
from ..system.user_folder import user_folder

_LIFETIME = datetime.timedelta(days=365)  # some clients refuse one that lives longer


def certify(context: ssl.SSLContext, names: list[str]) -> None:
    """Give `context` a fresh certificate for `names`, and tell the user how to trust it."""
    folder = user_folder()
    try:
        authority = _authority(folder)
    except (OSError, ValueError) as error:
        raise UsageError(
            f"cannot use the local CA in {folder}: {explain(error)}; delete its files to have a "
            "new one made, or give --tls-cert"
        ) from None
    now = datetime.datetime.now(datetime.UTC)
    certificate = authority.issue_cert(
        *dict.fromkeys(names),
        not_before=now - datetime.timedelta(days=1),
        not_after=now + _LIFETIME,
    )
    certificate.configure_cert(context)
    logger.info(
        "the certificate is signed by {0}; trust it for one client with SSL_CERT_FILE={0} "
        "(Python, OpenSSL), NODE_EXTRA_CA_CERTS={0} (Node) or curl --cacert",
        folder / "ca.pem",
    )


def _authority(folder: Path) -> trustme.CA:
    secret, public = folder / "ca-key.pem", folder / "ca.pem"
    if not secret.exists():
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        new = trustme.CA(path_length=0, organization_name="midwire", organization_unit_name="local")
        # Linked into place whole, so that two first runs agree on one CA.
        with tempfile.NamedTemporaryFile(dir=folder, buffering=0) as draft:
            draft.write(new.private_key_pem.bytes() + new.cert_pem.bytes())
            with contextlib.suppress(FileExistsError):
                os.link(draft.name, secret)
    both = secret.read_bytes()
    authority = trustme.CA.from_pem(both, both)
    if not public.exists() or public.read_bytes() != authority.cert_pem.bytes():
        public.write_bytes(authority.cert_pem.bytes())
    return authority
