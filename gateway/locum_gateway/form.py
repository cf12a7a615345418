"""How a request is put to one upstream, what that upstream says is wrong, and how to put it after that."""

import re
from dataclasses import dataclass, replace
from typing import Literal

from locum.contract.base import JsonObject
from locum.estate.config.gateway import CAP_FIELDS, CapField, Upstream
from locum.service.logs import without_tokens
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
LOWEST_CAP = 512
"""If even this cap is refused, it is the prompt that is too long."""

_NUMBER = re.compile(r"(?<![\w.,/-])(?:\d{1,3}(?:,\d{3}){1,2}|\d{3,8})(?![\w-]|\.\d)")
_NAMES_CAP = re.compile(r"max(?:imum)?[_ ]?(?:(?:completion|output|new)[_ ]?)?tokens|(?:completion|output) tokens")
_NAMES_PROMPT = re.compile(r"context|prompt|input|message")
_TOO_LARGE = re.compile(r"too (?:large|high|big)|exceed|less than|at most|range")
_UNKNOWN = re.compile(r"unsupported|not supported|unknown|unrecogni[sz]ed|not permitted|instead")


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


@dataclass(frozen=True)
class Form:
    cap_field: CapField
    cap: int | None
    """For a request, its cap. For an upstream, the highest cap that it takes, if that is known."""
    stream_usage: bool
    cap_is_models: bool = False
    """Whether the upstream named this cap as the model's own, whatever the prompt."""

    @classmethod
    def of(cls, settings: Upstream) -> "Form":
        # A server that does not know the newer field ignores it in silence. One that has dropped the older says so.
        return cls(settings.max_tokens_field or "max_tokens", settings.max_output_tokens, settings.stream_usage)

    def capped(self, cap: int | None) -> "Form":
        return Form(self.cap_field, cap and min(cap, self.cap or cap), self.stream_usage)

    def taught_by(self, taken: "Form") -> "Form":
        """A cap that was lowered to fit beside one long prompt is not kept for the next."""
        return Form(taken.cap_field, taken.cap if taken.cap_is_models else self.cap, taken.stream_usage)


def body_for(asked: JsonObject, settings: Upstream, form: Form) -> JsonObject:
    body: JsonObject = asked | {"model": settings.model}
    for name in (*CAP_FIELDS, *settings.drop):
        body.pop(name, None)
    body |= {name: value for name, value in settings.add.items() if body.get(name) is None}
    if form.cap:
        body[form.cap_field] = form.cap
    if body.get("stream"):
        options = (body.pop("stream_options", None) or {}) | {"include_usage": True}
        body |= {"stream_options": options} if form.stream_usage else {}
    return body


def mended(form: Form, sent: JsonObject, complaint: Complaint, settings: Upstream) -> Form | None:
    """The form to try next, if the complaint is about something that the gateway may change. No form comes twice."""
    if complaint.cause != "request" and complaint.status != 402:
        return None
    said = f"{complaint.param or ''} {complaint.code} {complaint.message}".lower()
    if form.stream_usage and sent.get("stream") and "stream_options" in said:
        return replace(form, stream_usage=False)
    if not form.cap:
        return None
    numbers = {number for found in _NUMBER.findall(said) if (number := int(found.replace(",", ""))) >= LOWEST_CAP}
    limits = numbers - {form.cap}
    if "max_tokens" in said and _UNKNOWN.search(said) and not limits and not _TOO_LARGE.search(said):
        may_change = form.cap_field == "max_tokens" and not settings.max_tokens_field
        return replace(form, cap_field="max_completion_tokens") if may_change else None
    if _NAMES_CAP.search(said):
        too_large = bool(limits or _TOO_LARGE.search(said))
    else:  # It gives the cap by its value, or within a sum with the prompt.
        too_large = "token" in said and bool(limits) and max(numbers) >= form.cap
    if not too_large or form.cap <= LOWEST_CAP:
        return None
    lower = [limit for limit in limits if limit < form.cap]
    cap = max(lower) if lower and not _NAMES_PROMPT.search(said) else 1 << (form.cap - 1).bit_length() - 1
    if "exclusive" in said and cap in lower:
        cap -= 1
        lower.append(cap)
    # What an account can afford changes with its balance.
    return replace(form, cap=cap, cap_is_models=cap in lower and complaint.status != 402)
