"""`locum explain`."""

import json
from contextlib import closing
from pathlib import Path

from locum.cli.output import remark, say, say_json
from locum.cli.session import Session
from locum.contract.explanation import Explanation
from locum.contract.text import one_line


def explain(home: Path | None, user: str | None, as_json: bool, **request: str | None) -> None:
    with closing(Session.open(home, user)) as session:
        audience = session.record.assistant_audience
        body = session.call("POST", "assistant", "/v1/explanations", audience, json=request, timeout=600)
    if as_json:
        return say_json(body)
    found = Explanation.model_validate(body)
    lines = [f"Shortlist (score, confidence; the floor is {found.floor:.2f}):"]
    for each in found.shortlist:
        figures = "    -     -" if each.score is None else f"{each.score:5.2f} {each.confidence:5.0%}"
        lines.append(
            f"{'*' if each.chosen else ' '} {figures}  {each.target}" + (f'  for "{each.words}"' if each.words else "")
        )
        lines += [f"{'':17}{reason}" for reason in each.reasons if each.words]
    lines += [
        "",
        f"Plan, by the {found.planned_by}{f', from the playbook {found.playbook}' if found.playbook else ''}:",
    ]
    for step in found.steps:
        links = (("after", ", ".join(step.after)), ("for each of", step.each), ("if", step.when))
        after = "".join(f"  {word} {what}" for word, what in links if what)
        lines.append(
            f"  {step.step}. {step.agent}.{step.skill} {json.dumps(step.arguments, ensure_ascii=False)}{after}"
        )
    lines += [f"  Say: {line}" for line in found.says] or ([] if found.steps else ["  Say what can be asked."])
    say("\n".join(map(one_line, lines)))
    for notice in found.notices:
        remark(f"Note: {notice}")
    return None
