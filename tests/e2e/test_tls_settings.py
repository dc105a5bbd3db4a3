"""Who is trusted, what is negotiated, and how that changes while a node runs."""

import os
import shutil
import socket
import ssl
import subprocess

import pytest
from cryptography.hazmat.primitives.asymmetric import rsa

from certificates import Identity, secure
from resp import Client, Error, as_dict
from servers import LOOPBACK, SERVER, flags
from waiting import wait_until

VERSIONS = [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3]


def connect(node, context, **options):
    return Client(secure(socket.create_connection((node.host, node.port), 30), context, **options))


def ask(node, context, command="PING"):
    """None if the node refuses the connection."""
    try:
        with connect(node, context) as client:
            return client(command)
    except (ssl.SSLError, ConnectionError):
        return None


def served_name(node, context):
    with connect(node, context) as client:
        return client.socket.getpeercert()["subject"][0][0][1]


def at_version(context, version):
    context.minimum_version = context.maximum_version = version
    return context


@pytest.mark.parametrize("setting, admitted", [
    ("yes", ["trusted"]), ("optional", ["trusted", "none"]),
    ("no", ["trusted", "none", "foreign", "expired"])])
def test_client_certificates(start_node, identity, authority, tmp_path, setting, admitted):
    node = start_node(tls=identity, tls_auth_clients=setting)
    clients = {"trusted": authority.issue("client"), "none": authority,
               "foreign": Identity(tmp_path, "Other authority").issue("client"),
               "expired": authority.issue("client", expired=True)}
    for version in VERSIONS:
        assert [name for name, client in clients.items()
                if ask(node, at_version(client.context(authority), version))] == admitted


def test_a_certificate_logs_its_user_in(start_node, identity, authority):
    node = start_node(tls=identity, tls_auth_clients_user="cn", requirepass="secret",
                      conf="user node on +@all\nuser alice on +acl\nuser bob off +@all\n")
    client = node.client()
    assert client("CONFIG GET tls-auth-clients-user")[1] == b"CN"
    alice = authority.issue("alice").context()
    assert ask(node, alice, "ACL WHOAMI") == b"alice"
    assert ask(node, alice, "DBSIZE").startswith("NOPERM")
    for name in "alice\0.example", "ALICE", "bob":
        assert ask(node, authority.issue(name).context(), "ACL WHOAMI").startswith("NOAUTH")
    entry = as_dict(client("ACL LOG 1")[0])
    assert (entry[b"reason"], entry[b"username"]) == (b"tls-cert", b"bob")
    assert client.info("stats")["acl_access_denied_tls_cert"] == "2"
    client("CONFIG SET tls-auth-clients-user off")
    assert ask(node, alice, "ACL WHOAMI").startswith("NOAUTH")


@pytest.mark.variants("sockets-4")
def test_certificates_change_whole_or_not_at_all(start_node, variant, identity, authority):
    node = start_node(variant, tls=identity)
    client, renewed = node.client(), authority.issue("renewed")
    for words, reason in [(["tls-cert-file", renewed.cert_file], "certificate's key"),
                          (["tls-cert-file", "absent"], "No such file"),
                          (["tls-ca-cert-file", ""], "tls-ca-cert-dir"),
                          (["tls-protocols", "TLSv1.2 SSLv3"], "'SSLv3' is not"),
                          (["tls-ciphers", "unheard-of"], "no cipher match"),
                          (["tls-cert-file", renewed.cert_file, "tls-key-file", renewed.key_file,
                            "maxmemory", "much"], "maxmemory")]:
        before = client("CONFIG GET *")
        reply = client("CONFIG", "SET", "timeout", 500, *words)
        assert isinstance(reply, Error) and reason in reply
        assert client("CONFIG GET *") == before
        assert served_name(node, identity.context()) == "node"
    assert client("CONFIG", "SET", "tls-cert-file", renewed.cert_file, "timeout", 500,
                  "tls-key-file", renewed.key_file) == "OK"
    assert served_name(node, identity.context()) == "renewed"
    assert client("CONFIG GET timeout")[1] == b"500"

    again = authority.issue("in place")
    shutil.copy(again.cert_file, renewed.cert_file)
    shutil.copy(again.key_file, renewed.key_file)
    assert client.pipeline(["MULTI", ["CONFIG", "SET", "tls-cert-file", renewed.cert_file],
                            "EXEC"])[-1] == ["OK"]
    assert served_name(node, identity.context()) == "in place"


def test_a_slow_disk_delays_only_the_client_that_reloads(start_node, identity, tmp_path):
    node = start_node(tls=identity)
    first, second, other = node.client(), node.client(), node.client()
    os.mkfifo(slow := tmp_path / "slow.crt")
    first.send("CONFIG", "SET", "tls-ca-cert-file", slow)
    with open(slow, "wb") as pipe:
        second.send("CONFIG SET tls-session-caching no")
        wait_until(lambda: other("CLIENT LIST").count(b"cmd=config|set") == 2)
        assert served_name(node, identity.context()) == "node"
        pipe.write(identity.root.cert_file.read_bytes())
    assert first.reply() == "OK"
    assert "try again" in second.reply()


@pytest.mark.parametrize("version", VERSIONS, ids=lambda version: version.name)
def test_sessions_resume_until_caching_is_off(start_node, identity, version):
    node = start_node(tls=identity, tls_auth_clients_user="CN", conf="user node on +@all\n")
    context = at_version(identity.context(), version)

    def resumes():
        with connect(node, context) as first:
            first("PING")
            with connect(node, context, session=first.socket.session) as second:
                assert second("ACL WHOAMI") == b"node"
                return second.socket.session_reused

    assert resumes()
    assert node.client()("CONFIG SET tls-session-caching no") == "OK"
    assert not resumes()


def test_versions_and_ciphers(start_node, authority):
    identity = authority.issue("node", key=rsa.generate_private_key(65537, 2048))
    node = start_node(tls=identity, tls_ciphersuites="TLS_CHACHA20_POLY1305_SHA256",
                      tls_ciphers="ECDHE-RSA-AES128-GCM-SHA256:ECDHE-RSA-AES256-GCM-SHA384")
    client = node.client()
    old, new = (at_version(identity.context(), version) for version in VERSIONS)
    old.set_ciphers("ECDHE-RSA-AES256-GCM-SHA384:ECDHE-RSA-AES128-GCM-SHA256")

    def cipher(context):
        with connect(node, context) as other:
            return other.socket.cipher()[0]

    assert cipher(new) == "TLS_CHACHA20_POLY1305_SHA256"
    assert cipher(old) == "ECDHE-RSA-AES256-GCM-SHA384"
    client("CONFIG SET tls-prefer-server-ciphers yes")
    assert cipher(old) == "ECDHE-RSA-AES128-GCM-SHA256"
    client("CONFIG SET tls-protocols tlsv1.3")
    assert (ask(node, old), ask(node, new)) == (None, "PONG")
    client("CONFIG SET tls-protocols TLSv1.2")
    assert (ask(node, old), ask(node, new)) == ("PONG", None)


def test_dh_parameters(start_node, authority):
    if not any(cipher["kea"] == "kx-dhe" for cipher in ssl.create_default_context().get_ciphers()):
        pytest.skip("this host's OpenSSL offers no DHE cipher")
    identity = authority.issue("node", key=rsa.generate_private_key(65537, 2048))
    node = start_node(tls=identity)
    client = node.client()
    parameters = authority.folder / "dh.pem"
    subprocess.run(["openssl", "genpkey", "-genparam", "-algorithm", "DH", "-pkeyopt",
                    "group:ffdhe3072", "-out", parameters], check=True)
    assert client("CONFIG", "SET", "tls-dh-params-file", parameters) == "OK"
    assert "DH, 3072 bits" in subprocess.check_output(
        ["openssl", "s_client", "-tls1_2", "-connect", f"{node.host}:{node.port}", "-cipher", "DHE",
         "-cert", identity.cert_file, "-key", identity.key_file], stdin=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL, text=True)


def test_files_as_people_keep_them(start_node, identity, authority, tmp_path):
    intermediate = authority.issue("Intermediate", authority=True)
    leaf = intermediate.issue("leaf", password="open sesame")
    chain, folder = tmp_path / "chain.pem", tmp_path / "authorities"
    chain.write_bytes(b"\xef\xbb\xbf" + b"".join(
        part.cert_file.read_bytes() for part in (leaf, intermediate)).replace(b"\n", b"\r\n"))
    folder.mkdir()
    shutil.copy(authority.cert_file, folder)
    subprocess.run(["openssl", "rehash", folder], check=True)
    node = start_node(tls=identity, tls_cert_file=chain, tls_key_file=leaf.key_file,
                      tls_key_file_pass="open sesame", tls_ca_cert_file="", tls_ca_cert_dir=folder)
    assert served_name(node, identity.context()) == "leaf"

    shutil.copy(intermediate.cert_file, folder)
    subprocess.run(["openssl", "rehash", folder], check=True)
    assert node.client()("CONFIG", "SET", "tls-cert-file", leaf.cert_file) == "OK"
    shutil.rmtree(folder)
    assert ask(node, identity.context()) == "PONG"


def test_mistakes_stop_the_start_and_name_the_fix(identity, authority, free_port, tmp_path):
    locked = authority.issue("locked", password="secret")
    other_kind = authority.issue("other", key=rsa.generate_private_key(65537, 2048))
    for settings, advice in [
            ({"tls_key_file": None}, "needs `tls-cert-file` and `tls-key-file`"),
            ({"tls_ca_cert_file": None}, "`tls-auth-clients no`"),
            ({"tls_ca_cert_file": None, "tls_auth_clients": "no", "tls_cluster": "yes"},
             "other nodes' certificates"),
            ({"tls_ca_cert_dir": tmp_path}, "openssl rehash"),
            ({"tls_ca_cert_file": identity.key_file}, "CA file"),
            ({"tls_key_file": other_kind.key_file}, "certificate's key"),
            ({"tls_client_cert_file": identity.cert_file}, "go together"),
            ({"tls_dh_params_file": identity.cert_file}, "DH parameters"),
            (locked.settings(), "password")]:
        settings = {"port": 0, "bind": LOOPBACK, "tls_port": free_port(), **identity.settings(),
                    **settings}
        done = subprocess.run(
            [SERVER, *flags({name.replace("_", "-"): value for name, value in settings.items()})],
            cwd=tmp_path, capture_output=True, text=True, timeout=30)
        assert done.returncode == 1 and advice in done.stdout + done.stderr
