"""What `locum doctor` finds."""

from locum.contract.base import Frozen

DIAGNOSIS_PATH = "/v1/diagnosis"


class Check(Frozen):
    hop: str
    ok: bool
    problem: str | None = None
    advice: str | None = None


class Diagnosis(Frozen):
    checks: tuple[Check, ...]
