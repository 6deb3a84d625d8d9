"""Kafka's and aiokafka's errors as `LogError`s, and the retrying of those that pass."""

import asyncio
import ssl
from collections.abc import Awaitable, Callable
from typing import TypeVar

from aiokafka import errors as kafka

from fillgate.errors import FencedError, LogError, LogUnusableError, TruncatedError

_T = TypeVar("_T")
DEADLINE_S = 10.0
_FIRST_PAUSE_S = 0.001  # the previous transaction's markers are usually written by then
_LONGEST_PAUSE_S = 0.25
_PRODUCER_FENCED = 90  # unknown to aiokafka


class UnavailableError(LogError):
    """The same request may succeed in a moment, at this broker or another."""


class NoAnswerError(UnavailableError):
    """The request may or may not have taken effect."""


class BusyError(UnavailableError):
    """The right broker was asked, but is still finishing the previous transaction."""


class DeniedError(LogUnusableError):
    """The broker's ACLs do not allow this."""


def check(code: int, doing: str, detail: str | None = None) -> None:
    """Raises for a response's error code. `doing` completes "could not ..."."""
    if code == _PRODUCER_FENCED:
        code = kafka.InvalidProducerEpoch.errno
    if code:
        kind = kafka.for_code(code)
        detail = detail or (f"error code {code}" if kind is kafka.UnknownError else "")
        raise translate(kind(detail) if detail else kind(), doing)


def translate(error: BaseException, doing: str) -> LogError:
    """The `LogError` for anything that aiokafka raised. `doing` completes "could not ..."."""
    kind, cause = _classify(error)
    return kind(f"could not {doing}: {cause}")


def _classify(error: BaseException) -> tuple[type[LogError], str]:
    if isinstance(error.__cause__, ssl.SSLError):
        error = error.__cause__
    match error:
        case ssl.SSLCertVerificationError():
            return LogUnusableError, (
                f"the broker's TLS certificate is not trusted ({error.verify_message}); "
                "check FILLGATE_TLS_CA_FILE and the host name"
            )
        case ssl.SSLError() if not isinstance(error, ssl.SSLEOFError | ssl.SSLZeroReturnError):
            return LogUnusableError, (
                f"TLS failed ({error.reason}); check FILLGATE_SECURITY_PROTOCOL, and "
                "FILLGATE_TLS_CERT_FILE if the broker wants a client certificate"
            )
        case kafka.SaslAuthenticationFailed():
            return LogUnusableError, (
                "authentication failed; check FILLGATE_SASL_USERNAME and the password"
            )
        case kafka.UnsupportedSaslMechanismError():
            return LogUnusableError, "the broker does not offer that FILLGATE_SASL_MECHANISM"
        case kafka.IllegalSaslStateError():
            return LogUnusableError, "that port takes no SASL; check FILLGATE_SECURITY_PROTOCOL"
        case (
            kafka.TopicAuthorizationFailedError()
            | kafka.GroupAuthorizationFailedError()
            | kafka.ClusterAuthorizationFailedError()
            | kafka.TransactionalIdAuthorizationFailed()
        ):
            return DeniedError, f"denied by the broker's ACLs ({error.message})"
        case kafka.InvalidProducerEpoch() | kafka.ProducerFenced():
            return FencedError, "another writer has taken over, or the transaction timed out"
        case kafka.OffsetOutOfRangeError():
            return TruncatedError, "the log no longer holds that offset, or never reached it"
        case kafka.MessageSizeTooLargeError() | kafka.RecordListTooLargeError():
            return LogUnusableError, "a record is larger than the topic's max.message.bytes"
        case kafka.IncompatibleBrokerVersion() | NotImplementedError():
            return LogUnusableError, f"this version of Kafka is not supported ({error})"
        case TimeoutError():
            return NoAnswerError, "the broker did not answer in time"
        case kafka.KafkaConnectionError() | kafka.CorrelationIdError() | ConnectionResetError():
            return NoAnswerError, (
                "the connection failed; check that the broker is up, and that "
                "FILLGATE_SECURITY_PROTOCOL matches its port"
            )
        case ConnectionRefusedError():
            return UnavailableError, "the broker is unreachable (connection refused)"
        case OSError():
            return UnavailableError, f"the broker is unreachable ({error.strerror or error})"
        case kafka.ConcurrentTransactions():
            return BusyError, "the previous transaction has not finished"
        case kafka.KafkaStorageError():
            return UnavailableError, str(error)
        case kafka.KafkaError() if error.retriable:
            return UnavailableError, str(error)
    return LogError, str(error)


async def persist(attempt: Callable[[], Awaitable[_T]], deadline_s: float = DEADLINE_S) -> _T:
    """Repeats `attempt`, which must bound its own time, while the broker is unavailable."""
    clock = asyncio.get_running_loop().time
    give_up = clock() + deadline_s
    pause_s = _FIRST_PAUSE_S
    while True:
        try:
            return await attempt()
        except UnavailableError:
            if clock() + pause_s >= give_up:
                raise
        await asyncio.sleep(pause_s)
        pause_s = min(pause_s * 1.5, _LONGEST_PAUSE_S)
