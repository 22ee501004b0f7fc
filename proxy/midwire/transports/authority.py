"""The local certificate authority. It is made once, and installed nowhere."""

import contextlib
import datetime
import ipaddress
import os
import ssl
import tempfile
from pathlib import Path

import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from ..errors import UsageError, explain
from ..system.user_folder import user_folder

_LIFETIME = datetime.timedelta(days=365)  # some clients refuse one that lives longer


def certify(context: ssl.SSLContext, names: list[str]) -> None:
    """Give `context` a fresh certificate for `names`. Raises UsageError."""
    folder = user_folder()
    try:
        authority = _authority(folder)
    except (OSError, ValueError) as error:
        raise UsageError(
            f"cannot use the local CA in {folder}: {explain(error)}; delete its files to have a "
            "new one made, or give --tls-cert"
        ) from None
    with tempfile.NamedTemporaryFile(buffering=0) as file:  # `ssl` loads only from files
        file.write(_issue(authority, names))
        context.load_cert_chain(file.name)


def _issue(authority: trustme.CA, names: list[str]) -> bytes:
    """A key and its certificate, in PEM. trustme's own refuses names such as `game_server`."""
    issuer = x509.load_pem_x509_certificate(authority.cert_pem.bytes())
    signer = serialization.load_pem_private_key(authority.private_key_pem.bytes(), None)
    assert isinstance(signer, ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey)
    key = ec.generate_private_key(ec.SECP256R1())
    now = datetime.datetime.now(datetime.UTC)
    subjects = dict.fromkeys(filter(None, map(_subject, names)))
    issuer_id = x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key())
    certificate = (
        x509.CertificateBuilder()
        .subject_name(x509.Name.from_rfc4514_string("O=midwire"))
        .issuer_name(issuer.subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - datetime.timedelta(days=1))
        .not_valid_after(now + _LIFETIME)
        .add_extension(x509.SubjectAlternativeName(subjects), critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.ExtendedKeyUsage([x509.OID_SERVER_AUTH]), critical=False)
        .add_extension(issuer_id, critical=False)
        .sign(signer, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    plain_key = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return plain_key + certificate.public_bytes(pem)


def _subject(name: str) -> x509.GeneralName | None:
    """None for what no client could ask for, such as a name with an empty label."""
    with contextlib.suppress(ValueError):
        return x509.IPAddress(ipaddress.ip_address(name.partition("%")[0]))
    try:
        ascii_name = name.removesuffix(".").encode("idna").decode()
    except UnicodeError:
        return None
    return x509.DNSName(ascii_name) if ascii_name else None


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
