"""What a run of evals came to."""

import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, tostring

from locum.contract.base import Frozen
from locum.contract.usage import Usage
from locum.evals.player import Line

_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


class Play(Frozen):
    """One run of a conversation whose user a model played."""

    failures: tuple[str, ...]
    differences: tuple[str, ...]
    """How the data ended otherwise than the right actions leave it."""
    turns: int
    moves: int
    usage: Usage
    """What the estate used. The player's own calls are not in it."""
    seconds: float
    transcript: tuple[Line, ...]


class Played(Frozen):
    name: str
    runs: int
    passes: int
    failures: tuple[str, ...]
    unjudged: int
    seconds: float
    usage: Usage
    plays: tuple[Play, ...] = ()

    @property
    def passed(self) -> bool:
        return self.passes == self.runs


class Report(Frozen):
    conversations: tuple[Played, ...]
    repeats: int
    pass_rate: float
    """The share of all runs that passed."""
    pass_k: float
    """The share of conversations that passed in every one of their repeats."""
    regressed: tuple[str, ...] = ()
    improved: tuple[str, ...] = ()


def report_of(played: Sequence[Played], earlier: Report | None) -> Report:
    before = {each.name: each.passed for each in earlier.conversations} if earlier else {}
    return Report(
        conversations=tuple(played),
        repeats=played[0].runs,
        pass_rate=round(sum(each.passes for each in played) / sum(each.runs for each in played), 4),
        pass_k=round(sum(each.passed for each in played) / len(played), 4),
        regressed=tuple(each.name for each in played if before.get(each.name) is True and not each.passed),
        improved=tuple(each.name for each in played if before.get(each.name) is False and each.passed),
    )


def junit(report: Report, suite: str) -> bytes:
    def text(said: str) -> str:
        return _NOT_XML.sub("\ufffd", said)

    failed = sum(not each.passed for each in report.conversations)
    root = Element("testsuite", name=text(suite), tests=str(len(report.conversations)), failures=str(failed))
    for each in report.conversations:
        case = SubElement(root, "testcase", classname=text(suite), name=text(each.name), time=str(each.seconds))
        if not each.passed:
            SubElement(case, "failure", message=text(each.failures[0])).text = text("\n".join(each.failures))
    return bytes(tostring(root, encoding="utf-8", xml_declaration=True))
