"""Clients that hold connections and say little. The gate has the usual limit of 1,024 files."""

import asyncio
import resource
import socket
from contextlib import ExitStack, suppress
from functools import partial

import pytest

from fillgate.web.pacing import Pacer
from tests.support.cli import eventually
from tests.support.engine import card
from tests.support.site import stop
from tests.support.web import bearer, claim, logged, serve, status_of, token_of, tokens_file

FILES = resource.RLIMIT_NOFILE
POST = b"POST /v1/claims HTTP/1.1\r\nHost: localhost\r\nContent-Length: 999\r\n"


@pytest.fixture
def gate(site):
    tokens = tokens_file(site, agents=["a", "desk/b"])
    limited = partial(resource.setrlimit, FILES, (1024, 1024))
    return serve(site, "--http-tokens-file", tokens, preexec_fn=limited)


@pytest.fixture
def connect(gate):
    before = resource.getrlimit(FILES)
    resource.setrlimit(FILES, (max(before[0], 4096), before[1]))
    with ExitStack() as stack:

        def connect(sending=b""):
            client = stack.enter_context(socket.create_connection(("127.0.0.1", gate.port), 20))
            client.sendall(sending)
            return client

        yield connect
    resource.setrlimit(FILES, before)


def has_ended(client):
    client.setblocking(False)
    try:
        while client.recv(65536):
            pass
    except BlockingIOError:
        return False
    except ConnectionResetError:
        pass
    return True


def test_silent_and_slow_connections_time_out_while_the_rest_are_served(gate, connect):
    with gate.http.stream("GET", "/v1/events?agent=a", **bearer("reader")) as stream:
        silent = [connect() for _ in range(1030)]
        slow_header = connect(b"GET /healthz HTTP/1.1\r\nX-Slow: ")
        slow_second_request = connect(b"GET /healthz HTTP/1.1\r\nHost: a\r\n\r\nGET /")
        slow_refused_body = connect(POST + b"\r\n")
        slow = [slow_header, slow_second_request, slow_refused_body]
        assert status_of(f"{gate.url}/healthz") == 200
        assert claim(gate, card(10), **bearer("a")).json()["reconciled"]

        def all_have_ended():
            for client in slow:
                with suppress(OSError):
                    client.send(b"x")
            return all(map(has_ended, silent + slow))

        eventually(all_have_ended, seconds=30)
        assert claim(gate, card(11), **bearer("a")).status_code == 200
        assert any("DIVERGENT" in line for line in stream.iter_lines())
    assert len(logged(gate, "too many HTTP connections")) == 1
    assert len(gate.output.read_text()) < 2000


def test_an_agent_that_holds_connections_loses_its_own(gate, connect):
    head = POST + f"Authorization: Bearer {token_of('desk/b')}\r\n\r\n".encode()
    with gate.http.stream("GET", "/v1/events?agent=a", **bearer("a")) as stream:
        held = [connect(head + b"{") for _ in range(1030)]
        assert status_of(f"{gate.url}/healthz") == 200
        assert claim(gate, card(11), **bearer("a")).status_code == 200
        assert any("DIVERGENT" in line for line in stream.iter_lines())
    assert has_ended(held[0])
    stop(gate)
    assert len(gate.output.read_text()) < 2000


def test_clients_that_ask_and_hang_up_neither_stop_it_nor_fill_its_log(gate, connect):
    request = b"GET /openapi.json HTTP/1.1\r\nHost: a\r\n\r\n"
    for _ in range(1000):
        connect(request).close()
    assert connect(request).recv(12) == b"HTTP/1.1 401"
    assert len(gate.output.read_text()) < 2000


async def test_a_request_whose_client_has_hung_up_by_its_turn_is_dropped():
    answered, gone = [], set()

    async def app(scope, receive, send):
        answered.append(scope["number"])

    pacer = Pacer(app, lambda scope: scope["number"] in gone)
    scopes = [{"path": "/", "state": {}, "number": number} for number in range(3)]
    asking = asyncio.gather(*(pacer.answer(None, scope, None, None) for scope in scopes))
    await asyncio.sleep(0)
    gone.add(1)
    await asking
    assert answered == [0, 2]


def test_what_is_not_http_is_logged_once(gate, connect):
    for _ in range(50):
        assert connect(b"not HTTP\r\n\r\n").recv(12) == b"HTTP/1.1 400"
    assert len(logged(gate, "Invalid HTTP")) == 1


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="only Linux has prlimit")
def test_running_out_of_files_is_logged_once_and_passes(gate, connect):
    resource.prlimit(gate.pid, FILES, (3, 1024))
    waiting = [connect(b"GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n") for _ in range(20)]
    eventually(lambda: "Too many open files" in gate.output.read_text())
    resource.prlimit(gate.pid, FILES, (1024, 1024))
    assert {client.recv(12) for client in waiting} == {b"HTTP/1.1 200"}
    assert len(logged(gate, "can't accept")) == 1
