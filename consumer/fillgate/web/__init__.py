"""What runs beside the gate: the HTTP API, the dashboard, the metrics and the webhook.

Its modules need the `web` extra, so import them under `web_extra()`.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from fillgate.errors import FillgateError


@contextmanager
def web_extra(option: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise FillgateError(
            f"{option} needs the web extra ({error.name} is missing): pip install 'fillgate[web]'"
        ) from None
