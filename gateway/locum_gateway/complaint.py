"""What an upstream says is wrong. Providers agree neither on the shape of an error nor on its status."""

import re
from dataclasses import dataclass
from typing import Literal

from locum.service.redaction import without_tokens
from locum_gateway.guards.detectors import BUILT_IN

MAX_CHARACTERS = 1000

Cause = Literal["request", "quota", "model", "key", "other"]

_REFUSALS = (400, 413, 416, 422)
# An account's id, and a key that is masked but for its ends.
_ACCOUNT = re.compile(r"\borg[-_][A-Za-z0-9]{12,}|(?<![\w-])[\w-]*+\*{3,}+\w++")

# These read a code as well as a sentence. They take whole phrases, since a refusal may quote a tool named `credit`.
_QUOTA = re.compile(
    r"insufficient (?:quota|balance|credits?|funds)|billing (?:error|hard limit|not active)|exceeded current quota"
    r"|(?:credit|account) balance is (?:too low|insufficient)|reached (?:\w+ ){1,4}(?:usage|spending) limit"
)
_MODEL = re.compile(
    r"(?:invalid|unknown|unsupported|no such|not a valid) model(?: id| name)?(?! [a-z])"
    r"|model(?: \S+)? (?:(?:does|is|was|has been) )?(?:not exist|not found|decommissioned)"
)
_KEY = re.compile(
    r"(?:invalid|incorrect|missing|pass a valid) (?:api key|authorization)"
    r"|api key (?:is )?(?:not valid|invalid|expired)"
)
_FEATURE = re.compile(r"(?:support|handle)s? (?:\S+ ){0,3}\W?(?:tools?|parameters?|images?|response format)\b")


@dataclass(frozen=True)
class Complaint:
    """Its texts are redacted, and may be shown to the caller."""

    status: int
    message: str = ""
    code: str = ""
    kind: str = ""
    param: str | None = None
    readable: bool = True
    """False for a body that is no error in JSON, such as a proxy's page."""

    @property
    def cause(self) -> Cause:
        said = f"{self.code}; {self.kind}; {self.message}".lower().replace("_", " ")
        if self.status == 401:
            return "key"
        if self.status == 402 or _QUOTA.search(said):
            return "quota"
        if self.status < 500 and _MODEL.search(said):
            return "model"
        if self.status == 404:  # A router says 404 too when none of its providers takes the request's form.
            return "request" if _FEATURE.search(said) else "model"
        if self.status in _REFUSALS and self.readable:
            return "key" if _KEY.search(said) else "request"
        return "other"


def read_complaint(status: int, body: object, key: str | None) -> Complaint:
    body = body[0] if isinstance(body, list) and body else body
    if not isinstance(body, dict):
        return Complaint(status, readable=False)
    error = body["error"] if isinstance(body.get("error"), dict) else body
    message = error.get("message") or body.get("detail") or (body.get("error") if error is body else "") or ""
    # A router puts its provider's own words here.
    if isinstance(metadata := error.get("metadata"), dict) and metadata.get("raw"):
        message = f"{message}: {metadata['raw']}"
    code, param = error.get("code"), error.get("param")
    return Complaint(
        status,
        _redacted(message, key),
        _redacted(code or "", key)[:64],
        _redacted(error.get("type") or "", key)[:64],
        _redacted(param, key) if isinstance(param, str) else None,
    )


def _redacted(said: object, key: str | None) -> str:
    text = str(said).replace(key, "[key]") if key else str(said)
    text = without_tokens(text[: 10 * MAX_CHARACTERS])
    for start, end in reversed(list(BUILT_IN["secrets"].find(text))):
        text = f"{text[:start]}[key]{text[end:]}"
    return " ".join(_ACCOUNT.sub("[removed]", text).split())[:MAX_CHARACTERS].encode(errors="replace").decode()
