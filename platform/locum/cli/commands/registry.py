"""`locum agents`, `tool-servers`, `scopes`, `roles`, `users`, `rules` and `keys`."""

import json
import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import yaml

from locum.cli.render.terminal import new_password, prompt, remark, say, say_json, typed_password
from locum.cli.session import Session
from locum.contract.base import JsonObject
from locum.contract.errors import InvalidInput, LocumError
from locum.contract.oauth import ADMIN_AUDIENCE, ADMIN_SCOPE
from locum.contract.registry import AgentView, Entry, Erasure, Kind, path_of
from locum.contract.text import one_line
from locum.estate.checks.openapi import with_openapi
from locum.estate.config.hosted import ToolServerEntry
from locum.estate.config.rule_text import typed_arguments
from locum.estate.document import parse_value, read_document
from locum.estate.file import validated


def pairs(given: Sequence[str] | None) -> list[tuple[str, str]]:
    split = [each.partition("=") for each in given or ()]
    if not all(key and equals for key, equals, _ in split):
        raise InvalidInput("Write each as KEY=VALUE.")
    return [(key, value) for key, _, value in split]


def grouped(given: Sequence[str] | None) -> dict[str, list[str]]:
    return {key: [value for each, value in pairs(given) if each == key] for key, _ in pairs(given)}


def assignments(given: Sequence[str] | None, unset: Sequence[str] | None = None) -> JsonObject:
    """`a.b=1` as `{"a": {"b": 1}}`."""
    settings: JsonObject = {}
    for key, value in [*((k, parse_value(v)) for k, v in pairs(given)), *((each, None) for each in unset or ())]:
        (*parents, last), inner = key.split("."), settings
        for parent in parents:
            if not isinstance(inner := inner.setdefault(parent, {}), dict):
                raise InvalidInput(f"{parent} is given twice.")
        inner[last] = value
    return settings


def tool_server_settings(url: str, file: Path | None) -> JsonObject:
    """An OpenAPI file is read here, where it lies. Identity is sent what it says."""
    if file is None:
        return {"url": url}
    document = read_document(file)
    if not isinstance(document.content, dict):
        raise document.error((), "it must hold the settings of one tool server, such as `kind:` and `reads:`")
    document.content["url"] = url
    entry = with_openapi(validated(document, ToolServerEntry), document, ())
    return entry.model_dump(mode="json", exclude_defaults=True)


def row_of(entry: Entry) -> list[str]:
    if isinstance(entry, AgentView):
        notes = ["foreign"] * bool(entry.settings.get("foreign")) + ["its card has changed"] * bool(entry.change)
        skills = f"{len(entry.skills)} skill{'s' * (len(entry.skills) != 1)}"
        return [entry.name, entry.source, entry.state, entry.url, ", ".join([skills, *notes])]
    return [entry.name, entry.source, "  ".join(f"{key}={_brief(value)}" for key, value in entry.settings.items())]


def _brief(value: object) -> str:
    if isinstance(value, dict):
        return ",".join(key if isinstance(item, dict) else f"{key}:{item}" for key, item in value.items())
    return ",".join(value) if isinstance(value, list) else json.dumps(value, ensure_ascii=False)


def show_agent(view: AgentView) -> None:
    signed = f" Its card is signed by the key {view.signed_by}." if view.signed_by else ""
    say(one_line(f"{view.name} is {view.state}.{signed} {view.problem or ''}".strip()))
    for skill in view.skills:
        say(one_line(f"  {skill.name}{' (write)' * skill.writes}: {skill.description}"))
    if view.change:
        say(f"Its card has changed. `locum agents refresh {view.name}` would pin this:")
        say("\n".join(one_line(f"  {line}") for line in (*view.change.difference, *view.change.faults)))
    for warning in view.warnings:
        remark(f"Warning: {one_line(warning)}")
    if view.client_secret:
        show_secret(view)


def show_secret(view: AgentView) -> None:
    remark("Give these to the agent. The secret is not shown again.")
    say(f"LOCUM_CLIENT_ID={view.client_id}\nLOCUM_CLIENT_SECRET={view.client_secret}")


@dataclass(frozen=True)
class Admin:
    kind: Kind
    home: Path | None
    user: str | None
    as_json: bool

    def list(self) -> None:
        body = self._call("GET", path_of(self.kind))
        if self.as_json:
            return say_json(body)
        rows = [
            row_of(AgentView.model_validate(e) if self.kind == "agents" else Entry.model_validate(e))
            for e in body[self.kind]
        ]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            say(one_line("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()))
        return None if rows else remark("There are none.")

    def show(self, name: str) -> None:
        self._report(self._call("GET", self._path(name)))

    def add(self, name: str, settings: JsonObject, more: Sequence[str] | None, **query: object) -> None:
        given = {key: value for key, value in settings.items() if value not in (None, False, [], {})}
        body = {"name": name, "settings": given | assignments(more)}
        self._report(self._call("POST", path_of(self.kind), json=body, params=query))

    def change(self, name: str, **changes: object) -> None:
        if not any(changes.values()):
            raise InvalidInput("Say what to change, with --set, --unset, --add or --remove.")
        self._report(self._call("PATCH", self._path(name), json=changes))

    def set_examples(self, name: str, skill: str, requests: Sequence[str]) -> None:
        view = AgentView.model_validate(self._call("GET", self._path(name)))
        self.change(name, set={"examples": view.with_examples(skill, requests)})

    def remove(self, name: str) -> None:
        playbooks = self._call("GET", self._path(name)).get("playbooks") if self.kind == "agents" else None
        self._call("DELETE", self._path(name))
        if playbooks:
            remark(f"Warning: these playbooks need {name}, and cannot run without it: {', '.join(playbooks)}.")
        self._done({"removed": name}, f"{name} is removed.")

    def try_rules(self, tool: str, values: Sequence[str], requester: str | None) -> None:
        arguments, seen = typed_arguments(values)
        trial = {"tool": tool, "arguments": arguments, "precondition": seen, "requester": requester}
        self._done(body := self._call("POST", "/v1/approvers", json=trial), body["summary"])

    def refresh(self, name: str, *, asks: bool, dry_run: bool) -> None:
        seen = self._call("GET", self._path(name))
        view = AgentView.model_validate(seen)
        if dry_run or (view.change is None and (not view.problem or view.state == "needs_secret")):
            return self._report(seen) if self.as_json or view.change else say(f"The card of {name} has not changed.")
        if view.change and not self.as_json:
            say("\n".join(map(one_line, view.change.difference)))
            if (
                asks
                and not view.change.faults
                and sys.stdin.isatty()
                and prompt("Pin this card? [y/N] ").lower() not in ("y", "yes")
            ):
                raise LocumError("The earlier card is still pinned.", code="not_confirmed")
        body = self._call("POST", f"{self._path(name)}/refresh", json={"digest": view.change and view.change.digest})
        for warning in () if self.as_json else body["warnings"]:
            remark(f"Warning: {one_line(warning)}")
        return self._done(body, f"The new card of {name} is pinned.")

    def rotate(self, name: str, keep_seconds: float) -> None:
        body = self._call("POST", f"{self._path(name)}/secret", json={"keep_seconds": keep_seconds})
        say_json(body) if self.as_json else show_secret(AgentView.model_validate(body))

    def password(self, name: str) -> None:
        with closing(self._session()) as session:
            account = session.call("GET", "identity", "/v1/account", ADMIN_AUDIENCE)
            own = ADMIN_SCOPE not in account["scopes"] and account.get("has_password", True)
            body = {"current": typed_password("Current password: ") if own else None, "password": new_password()}
            session.call("PUT", "identity", f"{self._path(name)}/password", ADMIN_AUDIENCE, json=body)
        self._done(
            {"user": name}, f"{name} has a new password and is signed out everywhere. Their personal keys are revoked."
        )

    def sign_out(self, name: str) -> None:
        self._call("POST", f"{self._path(name)}/sign-out")
        self._done({"user": name}, f"{name} is signed out everywhere, and their personal keys are revoked.")

    def export(self, name: str) -> None:
        say_json(held := self._call("POST", f"{self._path(name)}/export", timeout=300))
        if held["services"]["identity"]["account"] is None:
            remark(f"There is no user named {name} now. If there never was, check the spelling.")

    def erase(self, name: str, *, asks: bool) -> None:
        if asks and prompt(f"This cannot be undone. To erase {name}, type their name: ") != name:
            raise LocumError("Nothing was erased.", code="not_confirmed")
        erasure = Erasure.model_validate(body := self._call("POST", f"{self._path(name)}/erasure", timeout=300))
        counts = sum(map(Counter, erasure.services.values()), Counter[str]())
        erased = ", ".join(f"{kind} {count:,}" for kind, count in counts.items()) or "nothing was found"
        beyond = f" Not asked: {', '.join(erasure.not_asked)}." if erasure.not_asked else ""
        self._done(body, f"{name} is erased ({erased}). The audit log keeps their sign-in name.{beyond}")

    def personal_keys(self, method: str, path: str = "", **request: Any) -> None:
        with closing(Session.open(self.home, self.user)) as session:
            body = session.call(method, "identity", f"/v1/personal-keys{path}", ADMIN_AUDIENCE, **request) or {}
        listed = [
            one_line(f"{k['id']}  until {k['expires_at'][:10]}  {k['label']}") for k in body.get("personal_keys", ())
        ]
        self._done(body, body.get("key") or "\n".join(listed) or ("It is revoked." if path else "You have none."))

    def rotate_key(self, revoke: bool) -> None:
        body = self._call("POST", "/v1/keys", json={"revoke": revoke})
        self._done(body, f"Tokens are now signed with the key {body['kid']}.")

    def _session(self) -> Session:
        return Session.open(self.home, self.user, holding=ADMIN_SCOPE)

    def _call(self, method: str, path: str, **request: Any) -> Any:
        with closing(self._session()) as session:
            return session.call(method, "identity", path, ADMIN_AUDIENCE, **request)

    def _path(self, name: str) -> str:
        return f"{path_of(self.kind)}/{quote(name, safe='').replace('.', '%2E') or '-'}"

    def _done(self, body: object, sentence: str) -> None:
        say_json(body) if self.as_json else say(sentence)

    def _report(self, body: JsonObject) -> None:
        if self.as_json:
            return say_json(body)
        entry = Entry.model_validate(body)
        written = yaml.safe_dump(
            {entry.name: entry.settings}, sort_keys=False, default_flow_style=None, allow_unicode=True
        )
        say(f"# source: {entry.source}\n{written.strip()}")
        if self.kind == "agents":
            return show_agent(AgentView.model_validate(body))
        for warning in entry.warnings:
            remark(f"Warning: {one_line(warning)}")
        return None
