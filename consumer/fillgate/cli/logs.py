"""Logs go to stderr: readable on a terminal, one JSON object a line anywhere else."""

import logging
import sys
from enum import StrEnum

import structlog


class LogFormat(StrEnum):
    AUTO = "auto"
    TEXT = "text"
    JSON = "json"


class LogLevel(StrEnum):
    DEBUG = "debug"
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


def configure_logs(form: LogFormat = LogFormat.AUTO, level: LogLevel = LogLevel.INFO) -> None:
    terminal = sys.stderr.isatty()
    as_text = form is LogFormat.TEXT or (form is LogFormat.AUTO and terminal)
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            structlog.processors.format_exc_info,
            structlog.dev.ConsoleRenderer(colors=terminal, repr_native_str=True)
            if as_text
            else structlog.processors.JSONRenderer(),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level.value),
        logger_factory=lambda *_: structlog.PrintLogger(sys.stderr),
    )
    # Every aiokafka failure that matters reaches the user as our own message.
    logging.getLogger("aiokafka").addHandler(logging.NullHandler())
