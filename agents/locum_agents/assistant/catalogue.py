"""Whom the assistant can ask: the catalogue's skills and the estate's playbooks, ready for routing."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from locum.a2a.card import for_calling, parse_card
from locum.contract.base import JsonObject
from locum.contract.errors import NotFound
from locum.contract.schemas import inlined, plain
from locum.contract.skill import Catalogue, Phrases
from locum.estate.config.model import Estate
from locum.estate.config.playbook import Playbook
from locum.plan.arguments import PICKS, schema_at
from locum.plan.checker import Signature
from locum.plan.model import ASSISTANT
from locum.plan.yields import Yield, faults_in, kind_of
from locum.routing.phrases.book import Phrasebook
from locum.routing.phrases.phrase import Phrase
from locum.routing.router import Router
from locum.routing.target import Shape, Target

ENOUGH_EXAMPLES = 10


class Directory:
    def __init__(self, catalogue: Catalogue, estate: Estate, router_for: Callable[[list[Target]], Router]) -> None:
        self.catalogue = catalogue
        self.playbooks = estate.playbooks
        self.agents = {agent.name: agent for agent in catalogue.agents}
        self.cards = {
            agent.name: (parse_card if agent.foreign else for_calling)(agent.card) for agent in catalogue.agents
        }
        self.skills = {f"{agent.name}.{skill.name}": skill for agent in catalogue.agents for skill in agent.skills}
        self._estate = estate
        targets = [Target.of_skill(key, skill) for key, skill in self.skills.items()]
        for key, each in self.playbooks.items():
            writes = any(self.skills[step.ask].writes for step in each.steps.values() if step.ask in self.skills)
            targets.append(Target.of(key, each.description, each.examples, each.input_schema, writes=writes))
        declared = {key: each.phrases for key, each in self.skills.items()}
        declared |= {key: each.phrases for key, each in self.playbooks.items()}
        facts = {key: tuple(sorted(_names_in(inlined(each.facts)))) for key, each in self.skills.items()}
        facts |= dict.fromkeys(self.playbooks, ())
        targets = [
            replace(t, phrases=sum(declared[t.key].values(), ()), keywords=self._keywords(t.key), facts=facts[t.key])
            for t in targets
        ]
        self.targets = {target.key: target for target in targets}
        self.signatures = {key: Signature.of(skill) for key, skill in self.skills.items()} | {
            key: Signature(each.description, self._inputs(each), {}, self.targets[key].writes)
            for key, each in self.playbooks.items()
        }
        self._fingerprints: dict[str, str] = {}
        self.argument_names = {
            parameter.name for target in targets for parameter in target.parameters if parameter.required
        }
        texts = (p for t in targets for each in t.parameters for p in (each, *each.fields) if p.shape is Shape.TEXT)
        self.named_kinds = sorted({each.name for each in texts if each.schema.get(PICKS) == each.name})
        self.item_lists = [each for target in targets for each in target.parameters if each.shape is Shape.ITEMS]
        self.counted_kinds = sorted({each.thing.name for each in self.item_lists})
        self.party_kinds = [each for each in self.named_kinds if each not in self.counted_kinds]
        self.phrasebook = self._phrasebook(declared)
        unserved = estate.assistant.declines
        self.router = router_for([*targets, *([Target.beyond(unserved, targets)] if unserved else [])])
        self.index = self.router.index

    def _keywords(self, key: str) -> tuple[str, ...]:
        """A foreign card with too few examples is found by what else it says."""
        if not self.is_foreign(key) or len(self.skills[key].examples) >= ENOUGH_EXAMPLES:
            return ()
        agent, skill = key.partition(".")[0], self.skills[key]
        listed = self.cards[agent].skills[self.agents[agent].skills.index(skill) :][:1]
        return skill.description, *(text[:100] for each in listed for text in (each.name, *each.tags[:20]))

    def _phrasebook(self, declared: Mapping[str, Phrases]) -> Phrasebook:
        """A card may come from anywhere, so phrases that do not fit their skill are passed over."""
        parameters = (each for target in self.targets.values() for each in target.parameters)
        kinds = frozenset(kind_of(p.name, p.schema) for p in parameters if p.required and p.shape is not Shape.NUMBER)
        found = []
        for key, phrases in declared.items():
            target, signature = self.targets[key], self.signatures[key]
            if not any(faults_in(phrases, signature.arguments, signature.facts, writes=signature.writes)):
                for formula, sayings in phrases.items():
                    found += [Phrase.of(target, Yield.of(formula, signature.facts, kinds), each) for each in sayings]
        return Phrasebook(found, kinds)

    def _inputs(self, playbook: Playbook) -> JsonObject:
        """An input picks a record if the argument that it is passed to says so."""
        schema = playbook.input_schema
        for step in (each for each in playbook.steps.values() if each.ask in self.skills):
            for path, name in playbook.bindings(step).items():
                taken = schema_at(inlined(self.skills[step.ask].arguments), path)
                if name in playbook.inputs and PICKS in taken and not schema["properties"][name].get(PICKS):
                    schema["properties"][name][PICKS] = taken[PICKS]
        return schema

    @cached_property
    def plain_reads(self) -> frozenset[str]:
        return frozenset(
            key for key, skill in self.skills.items() if skill.is_a_plain_read and not self.is_foreign(key)
        )

    def deadline_seconds(self, agent: str) -> float:
        return self.agents[agent].deadline_seconds or self._estate.assistant.deadline_seconds

    def has_lost(self, agent: str) -> bool:
        """Whether it has been disabled or removed."""
        return agent not in (ASSISTANT, *self.agents, *self.catalogue.missing)

    def is_foreign(self, key: str) -> bool:
        return key in self.skills and self.agents[key.partition(".")[0]].foreign

    def reads_words(self, key: str) -> bool:
        return self.is_foreign(key) or (key in self.skills and self.skills[key].holds)

    def fingerprint(self, key: str) -> str:
        """It changes when a plan that was made from this skill or playbook may no longer mean the same."""
        if key not in self._fingerprints:
            found = self.playbooks.get(key) or self.skills.get(key)
            said = found.model_dump_json(exclude={"examples", "description", "verdicts", "phrases"}) if found else ""
            self._fingerprints[key] = hashlib.sha256(said.encode()).hexdigest()[:16]
        return self._fingerprints[key]

    def allows(self, key: str, scopes: frozenset[str]) -> bool:
        if key in self.playbooks:
            return all(self.allows(step.ask, scopes) for step in self.playbooks[key].steps.values())
        skill = self.skills.get(key)
        return skill is not None and self.agents[key.partition(".")[0]].allows(skill, scopes)

    def providers_of(self, keys: Sequence[str]) -> list[str]:
        """The other reads with a fact of the same name as an argument that these need, those that meet most first."""
        wanted = {name for key in keys for name in self.targets[key].required}
        found = {key: len(wanted & facts) for key, facts in self._yields.items() if key not in keys}
        agents = {key.partition(".")[0] for key in keys}
        return sorted(filter(found.get, found), key=lambda key: (-found[key], key.partition(".")[0] not in agents))

    @cached_property
    def _yields(self) -> dict[str, set[str]]:
        return {key: {*each.facts} - {*each.required} for key, each in self.targets.items() if not each.writes}

    def reads_of(self, kind: str, beside: str) -> list[Target]:
        """The reads that need only a thing of this kind, those of the same agent as the skill `beside` first."""
        reads = (self.targets[key] for key, skill in self.skills.items() if not skill.writes and key != beside)
        found = [t for t in reads if [kind_of(p.name, p.schema) for p in t.parameters if p.required] == [kind]]
        return sorted(found, key=lambda each: each.key.partition(".")[0] != beside.partition(".")[0])

    def in_focus(self, agent: str | None) -> set[str] | None:
        """The catalogue, narrowed to one agent's skills. None for all of it."""
        if agent is not None and agent not in self.agents:
            raise NotFound(f"There is no such agent to focus on; there are {', '.join(list(self.agents)[:30])}.")
        return {f"{agent}.{skill.name}" for skill in self.agents[agent].skills} if agent else None

    def offers(self, scopes: frozenset[str], focus: str | None) -> Iterator[Target]:
        """Each thing that a user with these scopes can ask."""
        for key in (*self.playbooks, *self.skills):
            if self.allows(key, scopes) and (focus is None or key.startswith(f"{focus}.")):
                yield self.targets[key]


def _names_in(schema: JsonObject) -> set[str]:
    fields = plain(plain(schema).get("items", schema)).get("properties", {})
    return {*fields, *(name for each in fields.values() for name in _names_in(each))}
