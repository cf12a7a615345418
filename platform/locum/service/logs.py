"""Where a process's log goes. Each line names the turn that it belongs to, and none holds a token."""

import json
import logging
import os
import re
import sys
from contextvars import ContextVar
from datetime import UTC, datetime
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import Any

from opentelemetry.trace import get_current_span

from locum.contract.errors import InvalidEstate

_JWT = re.compile(r"(?<![\w-]{40})eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*+|locum_key_[\w-]{43}", re.ASCII)
FORMAT_VARIABLE = "LOCUM_LOG_FORMAT"

current_service: ContextVar[str | None] = ContextVar("service", default=None)
current_turn: ContextVar[str | None] = ContextVar("turn", default=None)

_OWN_PACKAGES = ("locum", "locum_agents", "locum_console", "locum_gateway", "locum_identity")


def without_tokens(text: str) -> str:
    return _JWT.sub("[token removed]", text)


def without_tokens_in(value: Any) -> Any:
    """The same for every text in a JSON value."""
    if isinstance(value, dict):
        return {without_tokens(key): without_tokens_in(item) for key, item in value.items()}
    if isinstance(value, list):
        return [without_tokens_in(item) for item in value]
    return without_tokens(value) if isinstance(value, str) else value


def replaced_in(value: Any, secret: str) -> Any:
    """A server may echo the token that it was sent, and a static one does not look like a token."""
    if isinstance(value, dict):
        return {replaced_in(key, secret): replaced_in(item, secret) for key, item in value.items()}
    if isinstance(value, list):
        return [replaced_in(item, secret) for item in value]
    return value.replace(secret, "[token removed]") if isinstance(value, str) and len(secret) >= 8 else value


class _Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        turn = f" [turn {each}]" if (each := current_turn.get()) else ""
        return without_tokens(
            f"{self.formatTime(record)} {record.levelname} {record.name}{turn}: {super().format(record)}"
        )


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        trace = get_current_span().get_span_context()
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "service": current_service.get(),
            "turn_id": current_turn.get(),
            "trace_id": f"{trace.trace_id:032x}" if trace.is_valid else None,
            "error_id": getattr(record, "error_id", None),
            "message": record.getMessage(),
            "exception": self.formatException(record.exc_info) if record.exc_info else None,
        }
        return json.dumps({name: without_tokens(value) for name, value in line.items() if value is not None})


def log_to(file: Path | None) -> None:
    """Send the whole process's log to a file, or to standard error. That gets JSON, unless it is a terminal."""
    chosen = os.environ.get(FORMAT_VARIABLE) or ("text" if file or sys.stderr.isatty() else "json")
    if chosen not in ("json", "text"):
        raise InvalidEstate(f"{FORMAT_VARIABLE} must be json or text.")
    handler = (
        RotatingFileHandler(file, maxBytes=10_000_000, backupCount=2, encoding="utf-8", errors="replace")
        if file
        else logging.StreamHandler()
    )
    handler.setFormatter(_Json() if chosen == "json" else _Text())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    for package in _OWN_PACKAGES:
        logging.getLogger(package).setLevel(logging.INFO)
