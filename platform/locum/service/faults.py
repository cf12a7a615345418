"""What a caller is told of a failure."""

import logging
import secrets

from locum.contract.errors import LocumError

log = logging.getLogger(__name__)


def told_of(error: BaseException, who: str) -> LocumError:
    """Locum's own errors are safe to show. Any other is logged, and the caller gets an id to quote."""
    if isinstance(error, LocumError):
        return error
    reference = secrets.token_hex(4)
    log.error("%s failed, error id %s", who, reference, exc_info=error, extra={"error_id": reference})
    return LocumError(f"{who} failed unexpectedly; its log has the cause under error id {reference}.")
