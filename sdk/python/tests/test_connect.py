import shutil
import socket
import ssl
import subprocess
import threading
from contextlib import suppress

import pytest
from conftest import PATIENCE, eventually, take

import sluicemq


@pytest.mark.parametrize(
    ("servers", "words"),
    [
        ("http://n1", "HTTP port"),
        ("amqp://n1", "sluice://"),
        ("", "not an address"),
        ("n1,,n2", "server 2 is not an address"),
        ("n1:99999", "not an address"),
        ("sluice://ann:secret", "not an address"),
        ("sluice://ann:secret/x@n1", "percent-encode"),
        ("ann:secret@x://n1", "no valid scheme"),
        ("sluice://ann:secret@n1?prefetch=-1", "whole number"),
        ("sluice://n1?discover=maybe", "true or false"),
        ("sluice://n1?prefech=1", "unknown option"),
    ],
)
def test_a_bad_server_string_is_explained_without_its_password(servers, words):
    with pytest.raises(sluicemq.BadRequestError, match=words) as caught:
        sluicemq.connect(servers)
    assert "secret" not in str(caught.value)


def test_a_misspelt_option_is_refused(node):
    with pytest.raises(TypeError, match="passwd"):
        sluicemq.connect(node.ip, passwd="x")


@pytest.mark.parametrize(("port", "words"), [(7401, "an HTTP port"), (61613, "a STOMP port"), (61616, "an OpenWire")])
def test_a_wrong_port_is_named(node, port, words):
    with pytest.raises(sluicemq.UnavailableError, match=words):
        sluicemq.connect(f"{node.ip}:{port}")


def test_tls_to_a_plain_port_is_named(node):
    with pytest.raises(sluicemq.UnavailableError, match="does not speak TLS"):
        sluicemq.connect(f"sluices://{node.ip}")


def test_the_next_server_is_tried_and_a_closed_client_leaves_no_thread(node, new_node):
    before = set(threading.enumerate())
    with sluicemq.connect([new_node().ip, node.ip]) as c:
        assert c.connected
    with pytest.raises(sluicemq.ClosedError):
        c.publish("q", b"")
    with pytest.raises(sluicemq.ClosedError):
        c.publish_async("q", b"")
    with pytest.raises(sluicemq.ClosedError):
        c.consume("q", print)
    with pytest.raises(sluicemq.UnavailableError, match="connection refused"):
        sluicemq.connect(new_node().ip)
    c.close()
    eventually(lambda: set(threading.enumerate()) <= before)


def test_a_host_name_is_looked_up():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(PATIENCE)
        with sluicemq.connect(f"localhost:{listener.getsockname()[1]}", wait=False, name="shop"):
            connection, _ = listener.accept()
            with connection:
                assert b"shop" in connection.recv(4096)


def test_tls_and_logins(new_node, tmp_path):
    node, cert, key, password = new_node(), tmp_path / "cert", tmp_path / "key", tmp_path / "password"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=node -addext"
    names = f"subjectAltName=IP:{node.ip}"
    command = [shutil.which("openssl"), *request.split(), names, "-keyout", key, "-out", cert]
    subprocess.run(command, check=True, capture_output=True)
    password.write_text("a long p@ssword/")
    node.flags += ["--tls-cert", cert, "--tls-key", key, "--admin-password-file", password]
    tls = ssl.create_default_context(cafile=cert)
    node.start().wait_ready(tls=tls, user="admin", password="a long p@ssword/")

    with sluicemq.connect(f"sluices://admin:a%20long%20p%40ssword%2F@{node.ip}", tls=tls) as c:
        c.publish("q", b"x" * 1_000_000)
        assert len(take(c, "q", 1)[0].body) == 1_000_000
    with pytest.raises(sluicemq.UnauthenticatedError):
        sluicemq.connect(node.ip, tls=tls, user="admin", password="wrong")
    with pytest.raises(sluicemq.UnavailableError, match="needs TLS"):
        sluicemq.connect(node.ip)
    with pytest.raises(sluicemq.UnavailableError, match="not trusted"):
        sluicemq.connect(f"sluices://{node.ip}")

    # A wrong password is no outage, even for a client that did not wait.
    with sluicemq.connect(node.ip, wait=False, tls=tls, user="admin", password="wrong") as c:
        guarded = sluicemq.rate_limited(c, "q", outage="allow", timeout=PATIENCE)(lambda: "ran")
        with pytest.raises(sluicemq.UnauthenticatedError):
            guarded()
    for servers, words in ((node.ip, "needs TLS"), (f"sluices://{node.ip}", "not trusted")):
        with sluicemq.connect(servers, wait=False) as c, pytest.raises(sluicemq.BadRequestError, match=words):
            sluicemq.rate_limited(c, "q", outage="allow", timeout=PATIENCE)(lambda: "ran")()


def test_a_certificate_for_another_name_is_refused(tmp_path):
    cert, key = tmp_path / "cert", tmp_path / "key"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=other"
    command = [shutil.which("openssl"), *request.split(), "-keyout", key, "-out", cert]
    subprocess.run(command, check=True, capture_output=True)
    server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server.load_cert_chain(cert, key)
    with server.wrap_socket(socket.create_server(("127.0.0.1", 0)), server_side=True) as listener:

        def accept():
            with pytest.raises(OSError):
                listener.accept()

        thread = threading.Thread(target=accept)
        thread.start()
        with pytest.raises(sluicemq.UnavailableError, match="mismatch"):
            sluicemq.connect(f"127.0.0.1:{listener.getsockname()[1]}", tls=ssl.create_default_context(cafile=cert))
        thread.join()

        # A proxy that ends TLS and hangs up, as its node is down, is an outage and no mismatch.
        def hang_up():
            while not done.is_set():
                with suppress(OSError), listener.accept()[0] as connection:
                    connection.recv(4096)

        done, tls = threading.Event(), ssl.create_default_context(cafile=cert)
        tls.check_hostname = False
        listener.settimeout(0.05)
        thread = threading.Thread(target=hang_up)
        thread.start()
        try:
            with sluicemq.connect(f"127.0.0.1:{listener.getsockname()[1]}", wait=False, tls=tls) as c:
                assert sluicemq.rate_limited(c, "q", outage="allow", timeout=0.2)(lambda: "ran")() == "ran"
        finally:
            done.set()
            thread.join()


def test_a_client_starts_before_its_node_and_gives_up_only_for_a_while(new_node):
    node, errors = new_node(), []
    with sluicemq.connect(node.ip, wait=False, give_up_after=0.2, on_error=errors.append) as c:
        with pytest.raises(sluicemq.UnavailableError, match=node.ip):
            c.publish("q", "too early")
        eventually(lambda: errors)
        node.start()
        eventually(lambda: c.connected)
        c.publish("q", "in time")
        assert [m.text for m in take(c, "q", 1)] == ["in time"]


def test_a_timeout_with_no_node_has_no_effect(new_node):
    with sluicemq.connect(new_node().ip, wait=False) as c:
        for call in (c.publish, c.publish_async):
            with pytest.raises(sluicemq.TimedOutError):
                call("q", b"", timeout=0.01)
        with pytest.raises(TimeoutError):
            c.acquire("q", timeout=0.01)


def test_a_route_answers_with_its_body_or_a_typed_error(c, name):
    assert b"ready" in c.request("GET", "/readyz")
    with pytest.raises(sluicemq.NotFoundError, match=name):
        c.request("GET", f"/v1/queues/{name}")
    with pytest.raises(sluicemq.BadRequestError, match="empty"):
        c.request("DELETE", "/v1/queues/")


def test_another_cluster_at_a_given_address_is_used_and_told_once(new_node):
    node, errors = new_node().start().wait_ready(), []
    with sluicemq.connect(node.ip, on_error=errors.append) as c:
        for directory in (node.directory / "other", node.directory / "other"):
            c.publish("q", b"")
            node.kill()
            node.directory = directory
            node.start()
        c.publish("q", b"")
    assert [(error.code, node.ip in str(error)) for error in errors] == [("cluster_changed", True)]
