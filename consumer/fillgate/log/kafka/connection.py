"""Authenticated connections to brokers, with a deadline on every request."""

import asyncio
import logging
import ssl
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from aiokafka.conn import create_conn
from aiokafka.errors import KafkaError

from fillgate.errors import InputError
from fillgate.log.kafka.errors import translate
from fillgate.log.settings import LogSettings

CONNECT_S = 4.0
REQUEST_S = 5.0
_FAILURES = (KafkaError, OSError, NotImplementedError)

# At DEBUG this logger prints each request, a SASL password included. Its other messages repeat
# errors that are raised here anyway.
logging.getLogger("aiokafka.conn").addFilter(lambda _: False)


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, server: str) -> "Address":
        host, _, port = server.rpartition(":")
        return cls(host.strip("[]"), int(port))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def client_options(servers: Sequence[str], settings: LogSettings) -> dict[str, Any]:
    """Keyword arguments for any of aiokafka's clients. They hold the password: never log them."""
    return {"bootstrap_servers": list(servers), **connection_options(settings)}


def connection_options(settings: LogSettings) -> dict[str, Any]:
    options: dict[str, Any] = {
        "client_id": "fillgate",
        "security_protocol": settings.security_protocol,
    }
    if settings.uses_tls:
        options["ssl_context"] = _tls_context(settings)
    if settings.sasl_password:
        options["sasl_mechanism"] = settings.sasl_mechanism
        options["sasl_plain_username"] = settings.sasl_username
        options["sasl_plain_password"] = settings.sasl_password.get_secret_value()
    return options


def _tls_context(settings: LogSettings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.tls_ca_file)
    except OSError as error:
        raise InputError(
            f"FILLGATE_TLS_CA_FILE: {settings.tls_ca_file} can't be read as PEM certificates"
        ) from error
    if settings.tls_cert_file:
        secret = settings.tls_key_password
        try:
            # With no password at all, OpenSSL would prompt on the terminal.
            context.load_cert_chain(
                settings.tls_cert_file,
                settings.tls_key_file,
                secret.get_secret_value() if secret else "",
            )
        except OSError as error:
            raise InputError(
                "FILLGATE_TLS_CERT_FILE and FILLGATE_TLS_KEY_FILE are not a PEM certificate and "
                "its key, or FILLGATE_TLS_KEY_PASSWORD is wrong"
            ) from error
    return context


class Channel:
    """At most one connection to each broker.

    A broker serves a connection's requests one at a time, so whatever waits there (a long poll,
    a group join, a replicated write) gets a channel of its own.
    """

    def __init__(self, options: dict[str, Any]) -> None:
        self._options = options
        self._connections: dict[Address, Any] = {}
        self._connecting: dict[Address, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def send(self, address: Address, request: Any, doing: str, wait_s: float = 0) -> Any:
        """Sends once. `wait_s` is how long the broker may rightly hold this request."""
        connection = await self._connect(address)
        try:
            async with asyncio.timeout(REQUEST_S + wait_s):
                return await connection.send(request)
        except _FAILURES as error:
            connection.close()
            raise translate(error, f"{doing} at {address}") from error

    def close(self) -> None:
        while self._connections:
            self._connections.popitem()[1].close()

    async def _connect(self, address: Address) -> Any:
        try:
            async with asyncio.timeout(CONNECT_S), self._connecting[address]:
                connection = self._connections.get(address)
                if connection is None or not connection.connected():
                    connection = await create_conn(*address, **self._options)
                    self._connections[address] = connection
                return connection
        except _FAILURES as error:
            raise translate(error, f"connect to Kafka at {address}") from error
