"""Plan from the matcher's readings alone."""

from collections.abc import Iterator, Sequence
from uuid import uuid4

from locum.contract.answer import Choice
from locum.contract.turn import StepAnswer
from locum.routing.candidates import Candidate
from locum.routing.choose import rivals
from locum.routing.index import Matches
from locum.routing.words import Kind
from locum_agents.assistant.directory import Directory
from locum_agents.assistant.expansion import expand
from locum_agents.assistant.plans import Plan, Request
from locum_agents.assistant.state import own_answer

SURE = 0.4
COVERED = 0.6
READINGS = "readings"


def is_clear(words: str, chosen: Sequence[Candidate], matches: Matches, directory: Directory) -> bool:
    """Whether a chat model would have nothing to add."""
    if not chosen:
        return matches.small_talk
    if any(each.withheld in ("forbidden", "supposed") for each in chosen):
        return True
    if any(each.score < SURE or each.missing or each.withheld or rivals(each, matches) for each in chosen):
        return False
    said = directory.index.whole(words).words
    meant = [index for index, word in enumerate(said) if word.kind not in (Kind.MARK, Kind.FUNCTION, Kind.COMMON)]
    read = [index for index in meant if any(each.start <= index < each.end for each in chosen)]
    return len(read) >= COVERED * len(meant) and not any(left_out(words, chosen, directory))


def left_out(words: str, chosen: Sequence[Candidate], directory: Directory) -> Iterator[str]:
    """The figures and codes that no reading has used."""
    used = {str(value) for each in chosen for options in each.borrowed.values() for value in options}
    for mention in directory.index.whole(words).mentions:
        covered = any(each.start <= mention.start < each.end for each in chosen)
        if any(map(str.isdigit, mention.text)) and not covered and mention.text not in used:
            yield mention.text


def matched(message: str, words: str, chosen: Sequence[Candidate], matches: Matches, directory: Directory) -> Plan:
    requests: list[Request] = []
    own = {
        each.excuse: own_answer("", {}, each.excuse, reason="not_an_instruction") for each in chosen if each.withheld
    }
    for each in (each for each in chosen if not each.withheld):
        agent, foreign = each.target.partition(".")[0], directory.is_foreign(each.target)
        alone = len(chosen) == 1 or (foreign and all(other.target.startswith(f"{agent}.") for other in chosen))
        text = message if alone else each.text
        # Which of a foreign agent's own skills is meant is for that agent to say.
        if others := [r for r in rivals(each, matches) if not (foreign and r.target.startswith(f"{agent}."))]:
            own[each.text] = which_of([each, *others], text, directory)
        else:
            requests += [Request(target=each.target, arguments=arguments, text=text) for arguments in each.calls]
    plan = expand(requests, directory)
    writes = any(directory.targets[each.target].writes for each in requests)
    # Beside a write, the user must not assume that more was done than is so.
    if writes and (left := list(left_out(words, chosen, directory))):
        plan = plan.noting(f"Nothing was done about this part of the message: {', '.join(left[:10])}.")
    return plan.model_copy(update={"own": (*plan.own, *own.values()), "playbook": None if own else plan.playbook})


def which_of(readings: Sequence[Candidate], text: str, directory: Directory) -> StepAnswer:
    """Ask the user which of some readings they mean."""
    labels = [directory.targets[each.target].description.partition(". ")[0].rstrip(".") for each in readings]
    choices = [Choice(label=label, value=place) for place, label in enumerate(labels, start=1)]
    meant = [
        [{"target": each.target, "arguments": call, "text": text[:500]} for call in each.calls] for each in readings
    ]
    lines = "\n".join(f"{each.value}. {each.label}" for each in choices)
    question = f"Which do you mean?\n{lines}" if len(choices) > 1 else f"Do you mean this?\n{lines}"
    return own_answer("", {READINGS: meant}, question, needs_the_user=True, choices=choices, task_id=uuid4().hex)
