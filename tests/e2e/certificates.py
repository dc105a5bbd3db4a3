"""Certificate authorities that exist for one test run, and TLS connections that use them."""

import datetime
import itertools
import socket
import ssl

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

DAY = datetime.timedelta(days=1)
PEM = serialization.Encoding.PEM
file_numbers = itertools.count()


class Identity:
    """A key and its certificate, in files. With no issuer it is a root authority."""

    def __init__(self, folder, name, issuer=None, *, authority=False, key=None, password=None,
                 expired=False):
        self.folder = folder
        self.key = key or ec.generate_private_key(ec.SECP256R1())
        self.name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
        self.root = issuer.root if issuer else self
        now = datetime.datetime.utcnow()
        certificate = (
            x509.CertificateBuilder().subject_name(self.name).issuer_name((issuer or self).name)
            .public_key(self.key.public_key()).serial_number(x509.random_serial_number())
            .not_valid_before(now - 2 * DAY).not_valid_after(now + (-DAY if expired else DAY))
            .add_extension(x509.BasicConstraints(authority or not issuer, None), critical=True)
            .sign((issuer or self).key, hashes.SHA256()))
        self.cert_file = folder / f"{next(file_numbers)}.crt"
        self.key_file = self.cert_file.with_suffix(".key")
        self.cert_file.write_bytes(certificate.public_bytes(PEM))
        self.key_file.write_bytes(self.key.private_bytes(
            PEM, serialization.PrivateFormat.PKCS8,
            serialization.BestAvailableEncryption(password.encode()) if password
            else serialization.NoEncryption()))

    def issue(self, name, **options):
        return Identity(self.folder, name, self, **options)

    def settings(self):
        """For a server with this identity."""
        return {"tls_cert_file": self.cert_file, "tls_key_file": self.key_file,
                "tls_ca_cert_file": self.root.cert_file}

    def context(self, trusted=None):
        """For a client with this identity. A root stands for a client with no certificate."""
        context = ssl.create_default_context(cafile=(trusted or self.root).cert_file)
        context.check_hostname = False
        if self is not self.root:
            context.load_cert_chain(self.cert_file, self.key_file)
        return context


def secure(connection, context, **options):
    """Shakes hands on a connected socket, which the result replaces."""
    with connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return context.wrap_socket(connection, **options)
