"""Any series of calls leaves each approval where a small model of the states says that it should be."""

from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import Bundle, RuleBasedStateMachine, invariant, rule
from sqlalchemy import select

from harness.bank import BANK
from locum import LocumError
from locum.auth.claims import Claims
from locum.contract.action import Action
from locum.contract.approval import Decision, Filing, Outcome
from locum.contract.audit import AuditEntry, verify_chain
from locum.estate.addresses import assign_addresses
from locum.estate.file import load_estate
from locum.service.database import Database
from locum.service.migrations import migrate
from locum_identity.approvals.ledger import Ledger
from locum_identity.registry.derived import derived_registry
from locum_identity.tables import REVISIONS, audit_log

ESTATE = load_estate(BANK).estate
REGISTRY = derived_registry(ESTATE, assign_addresses(ESTATE, 8000), "root")
TELLER, DAY = REGISTRY.clients["teller"], 86_400
USERS = st.sampled_from(["ada", "cy", "di"])


@dataclass
class Expected:
    id: str
    digest: str
    call: tuple[str, int]
    expires: int
    state: str = "pending"
    redeemed: bool = False

    @property
    def requester(self):
        return self.call[0]

    @property
    def approvers(self):
        return {"cy", "di"} - {self.requester} if self.call[1] > 1000 else {self.requester}


def status_of(call):
    try:
        call()
    except LocumError as error:
        return error.status
    return 200


class Approvals(RuleBasedStateMachine):
    filed = Bundle("filed")

    def __init__(self):
        super().__init__()
        self.folder = TemporaryDirectory()
        self.database = Database(Path(self.folder.name) / "identity.db")
        migrate(self.database, REVISIONS, name="identity")
        self.now, self.steps, self.revoked, self.expected = 0, 0, set(), []
        self.registry = REGISTRY
        self.ledger = Ledger(self.database, lambda: self.registry, lambda: self.now)

    @rule(target=filed, user=USERS, amount=st.sampled_from([1, 2, 5000]))
    def file(self, user, amount):
        self.set_rights(user, revoked=False)
        self.steps += 1
        subject = Claims(iss="i", sub=user, aud="teller", exp=0, iat=0, jti="j", client_id="c", turn_id="t")
        action = Action(tool_server="vault", tool="deposit", arguments={"amount": amount})
        got = self.ledger.file(
            TELLER, subject, Filing(subject_token="", step=str(self.steps), action=action, message="m")
        )
        for each in self.expected:
            if each.call == (user, amount) and each.state in ("pending", "approved"):
                assert got.id == each.id
                return each
        assert got.id not in [each.id for each in self.expected]
        self.expected.append(Expected(got.id, got.digest, (user, amount), self.now + DAY))
        return self.expected[-1]

    @rule(it=filed, user=USERS, decision=st.sampled_from(["approve", "reject"]), right=st.booleans())
    def decide(self, it, user, decision, right):
        said = Decision(decision=decision, digest=it.digest if right else "0")
        status = status_of(lambda: self.ledger.decide(REGISTRY.people[user], it.id, said))
        if user not in it.approvers:
            assert status == (403 if user == it.requester else 404)
        elif it.state != "pending" or not right:
            assert status == (410 if it.state == "expired" else 409)
        else:
            assert status == 200
            it.state = "approved" if decision == "approve" else "rejected"

    @rule(it=filed)
    def approve(self, it):
        self.decide(it, min(it.approvers), "approve", right=True)

    @rule(it=filed, by_agent=st.booleans())
    def withdraw(self, it, by_agent):
        status = status_of(
            lambda: self.ledger.withdraw(TELLER if by_agent else REGISTRY.people[it.requester], it.id, None)
        )
        assert status == {"pending": 200, "expired": 410}.get(it.state, 409)
        it.state = "withdrawn" if status == 200 else it.state

    @rule(it=filed)
    def redeem(self, it):
        if it.state != "approved":
            assert status_of(lambda: self.ledger.redeem(TELLER, it.id)) == 409
            return
        it.redeemed = it.redeemed or it.requester not in self.revoked
        assert (self.ledger.redeem(TELLER, it.id).redemption is not None) == it.redeemed
        it.state = it.state if it.redeemed else "failed"

    @rule(it=filed, state=st.sampled_from(["executed", "failed", "unknown"]))
    def report(self, it, state):
        status = status_of(lambda: self.ledger.settle(TELLER, it.id, Outcome(state=state, message="m")))
        it.state = state if it.state == "approved" and it.redeemed else it.state
        assert status == (200 if it.state == state else 409)

    @rule(it=filed)
    def another_client_tries(self, it):
        assert status_of(lambda: self.ledger.redeem(REGISTRY.clients["assistant"], it.id)) == 404

    @rule(user=USERS, revoked=st.booleans())
    def set_rights(self, user, revoked):
        (self.revoked.add if revoked else self.revoked.discard)(user)
        people = {name: replace(REGISTRY.people[name], scopes=frozenset()) for name in self.revoked}
        self.registry = replace(REGISTRY, people={**REGISTRY.people, **people})

    @rule(seconds=st.sampled_from([1, DAY - 1, DAY]))
    def time_passes(self, seconds):
        self.now += seconds
        for each in self.expected:
            if each.state in ("pending", "approved") and not each.redeemed and each.expires <= self.now:
                each.state = "expired"

    @invariant()
    def the_states_agree(self):
        assert [self.ledger.get(TELLER, each.id).state for each in self.expected] == [e.state for e in self.expected]

    def teardown(self):
        with self.database.reading() as connection:
            entries = [AuditEntry.model_validate(row) for row in connection.execute(select(audit_log)).mappings()]
        self.database.close()
        self.folder.cleanup()
        verify_chain(entries)
        for each in self.expected:
            events = [entry.event for entry in entries if entry.details["approval_id"] == each.id]
            assert len(set(events)) == len(events)
            assert each.state == "pending" or each.state in events


TestApprovals = Approvals.TestCase
TestApprovals.settings = settings(
    max_examples=80, stateful_step_count=40, deadline=None, derandomize=True, database=None
)
