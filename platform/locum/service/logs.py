"""Where a process's log goes."""

import logging
from logging.handlers import RotatingFileHandler
from pathlib import Path

from locum.service.redaction import without_tokens

_OWN_PACKAGES = ("locum", "locum_agents", "locum_gateway", "locum_identity")


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return without_tokens(super().format(record))


def log_to(file: Path | None) -> None:
    """Send the whole process's log to a file, or to standard error."""
    handler = (
        RotatingFileHandler(file, maxBytes=10_000_000, backupCount=2, encoding="utf-8")
        if file
        else logging.StreamHandler()
    )
    handler.setFormatter(_Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    for package in _OWN_PACKAGES:
        logging.getLogger(package).setLevel(logging.INFO)
