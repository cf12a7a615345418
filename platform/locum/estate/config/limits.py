"""How much work each replica of a service takes on."""

from pydantic import Field

from locum.estate.config.fields import Section


class Limits(Section):
    queue_seconds: float = Field(default=2, gt=0, le=600)
    """While a turn has been waiting this long to start, new ones are refused."""
    turns: int = Field(default=300, ge=1)
    """That run or wait at once."""
    turns_per_user: int = Field(default=64, ge=1)
    tasks: int = Field(default=2000, ge=1)
    """That one agent works on at once."""
    tasks_per_user: int = Field(default=256, ge=1)
    open_requests: int = Field(default=1000, ge=1)
    requests_per_second: float = Field(default=100, gt=0)
    """For one user at one service, once they have used up `request_burst`."""
    request_burst: int = Field(default=1000, ge=1)
    pending_approvals: int = Field(default=100, ge=1)
    """For one user."""


DEFAULT_LIMITS = Limits()
