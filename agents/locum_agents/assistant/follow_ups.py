"""Tell a word about an open proposal from a new request. No word approves one."""

from collections.abc import Sequence

from locum.routing.candidates import Candidate
from locum.routing.corrections import corrections, points_at, replaces_the_last, sounds_like_a_correction
from locum.routing.replies import agrees, declines, takes_back
from locum.routing.stance import asks_after
from locum.routing.words import keys
from locum_agents.assistant.directory import Directory
from locum_agents.assistant.outcomes import awaits_approval
from locum_agents.assistant.plans import Plan, Step
from locum_agents.assistant.questions import CLEAR_REQUEST
from locum_agents.assistant.state import Parked, own_answer

WITHDRAW = "never mind"
TYPED_YES = "Nothing that is typed here approves a change. Decide on the approval itself."
WHICH = "More than one proposal is open. Say which you mean, or withdraw it and ask again."


def follow_up(
    message: str,
    reply_to: str | None,
    parked: Sequence[Parked],
    readings: Sequence[Candidate],
    directory: Directory,
    quiet: int,
) -> Plan | None:
    """`parked` comes with the latest first. `quiet` counts the latest turns in which nothing was requested."""
    proposals = [each for each in parked if each.approval_id and each.key in directory.skills]
    if reply_to:
        return _plan([each for each in proposals if each.task_id == reply_to], message)
    latest = [each for each in proposals if each.age == proposals[0].age]
    waiting = [each for each in latest if awaits_approval(each)]
    if agrees(message):
        return shown.noting(TYPED_YES) if (shown := _plan(waiting, message)) else None
    if declines(message):
        # A bare "no" is about what was just said. "Never mind" can reach further back.
        return _plan(
            [each for each in latest if each.age == 1]
            or (
                waiting
                if keys(message) != ["no"] and (not readings or (waiting and waiting[0].age <= quiet + 1))
                else []
            ),
            message,
        )
    if named := [each for each in proposals if awaits_approval(each) and takes_back(message, each.skill)]:
        return _plan([each for each in named if each.age == named[0].age], WITHDRAW)
    if readings and all(each.withheld == "forbidden" for each in readings):
        return _plan([each for each in proposals if awaits_approval(each) and _forbids(readings, each)], WITHDRAW)

    correctable = waiting or [each for each in latest if each.age == 1]
    clear = [each for each in readings if each.score >= CLEAR_REQUEST and not each.missing]
    # In "actually 20, not 5", the figures speak for a correction, and only memory for a question.
    corrects = sounds_like_a_correction(message) and any(map(str.isdigit, message))
    if not clear or (corrects and all(each.recalled and not each.writes for each in clear)):
        return _corrected(message, correctable, directory)
    same = [each for each in waiting if each.age == 1 and each.key == clear[0].target]
    if len(same) == len(readings) == len(clear[0].calls) == 1 and not clear[0].withheld and replaces_the_last(message):
        return Plan(
            steps=(_step(1, same[0], message).model_copy(update={"typed": True, "arguments": clear[0].calls[0]}),)
        )
    return None


def _corrected(message: str, proposals: Sequence[Parked], directory: Directory) -> Plan | None:
    if not proposals:
        return None
    said = directory.index.whole(message)
    just_a_number = said.bare and proposals[0].age == 1 and all(each.text[0].isdigit() for each in said.mentions)
    if not said.mentions or asks_after(said.words, 0) or not (sounds_like_a_correction(message) or just_a_number):
        return None
    fitting = [each for each in proposals if corrections(said, directory.targets[each.key].parameters, each.arguments)]
    named = [each for each in fitting if points_at(said, directory.targets[each.key].parameters, each.arguments)]
    meant = named or fitting or proposals
    return _plan(meant, message) if len(meant) == 1 else Plan(own=(own_answer("", {}, WHICH, reason="unclear"),))


def _forbids(readings: Sequence[Candidate], proposal: Parked) -> bool:
    calls = (call for each in readings if each.target == proposal.key for call in each.calls)
    return any(call.items() <= proposal.arguments.items() and (call or proposal.age == 1) for call in calls)


def _plan(proposals: Sequence[Parked], text: str) -> Plan | None:
    distinct = {each.approval_id: each for each in reversed(proposals)}
    steps = tuple(_step(number, each, text) for number, each in enumerate(reversed(distinct.values()), start=1))
    return Plan(steps=steps) if steps else None


def _step(number: int, proposal: Parked, text: str) -> Step:
    return Step(
        id=str(number),
        agent=proposal.agent,
        skill=proposal.skill,
        arguments=proposal.arguments,
        text=text,
        typed=False,
        refers_to=proposal.task_id,
    )
