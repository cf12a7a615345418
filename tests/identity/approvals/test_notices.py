"""People are told by mail, through a real SMTP server, and a team through its chat's hook."""

import json
from email import message_from_bytes, policy

import pytest
from aiosmtpd.controller import Controller
from fastapi import FastAPI, Request

from harness.backends import run_sql, running_estate
from harness.branch import branch_file
from harness.servers import served
from harness.waiting import eventually
from locum.contract.errors import InvalidEstate
from locum.testing import free_ports
from locum_identity.approvals import notices

pytestmark = pytest.mark.filterwarnings("ignore:'imghdr' is deprecated")  # Apprise imports it.


class Mailbox(list):
    refusing = False

    async def handle_DATA(self, _server, _session, envelope):  # noqa: N802 - the server names it so
        if self.refusing:
            self.refusing = False
            return "451 Try again later"
        mail = message_from_bytes(envelope.content, policy=policy.default)
        self.append((*envelope.rcpt_tos, mail["subject"], mail.get_body(("plain",)).get_content()))
        return "250 OK"


def with_notices(estate):
    estate["identity"] = {"notices": {"mail": {"url_env": "MAIL_URL"}, "team": {"url_env": "TEAM_URL"}}}
    estate["rules"]["large"]["above"] = 5
    for name in ("ada", "cy", "di"):
        estate["users"][name]["email"] = f"{name}@example.com"


def test_a_set_makes_one_notice_for_each_approver_and_its_end_one_for_the_requester(tmp_path, monkeypatch):
    mailbox, posted, hook, port = Mailbox(), [], FastAPI(), free_ports()

    @hook.post("/hook")
    async def post(request: Request):
        posted.append(await request.json())

    (smtp := Controller(mailbox, "127.0.0.1", port + 49)).start()
    monkeypatch.setattr(notices, "SHORTEST_PAUSE_SECONDS", 1)
    monkeypatch.setenv("MAIL_URL", f"mailto://127.0.0.1:{port + 49}?from=locum@example.com")
    try:
        with served(lambda _url: hook) as url:
            monkeypatch.setenv("TEAM_URL", f"{url.replace('http', 'json')}/hook")
            with running_estate(branch_file(tmp_path, with_notices), tmp_path / "home", port=port) as estate:

                def all_sent(count):
                    return len(mailbox) >= count and not run_sql(estate, "services/identity", "SELECT * FROM notices")

                estate.approve(estate.ask("deposit 3 into 7404").answers[0].approval_id)
                mailbox.refusing = True
                first = estate.ask("instalments for 7404").answers[0].approval_id
                eventually(lambda: all_sent(2))
                estate.approve_all(first, "cy")
                eventually(lambda: all_sent(3))
                link = f"{estate.url('console')}/approvals/{first}"
    finally:
        smtp.stop()
    assert sorted(each[:2] for each in mailbox) == [
        ("ada@example.com", "Your request has ended: 2 changes"),
        ("cy@example.com", "ada asks for approval: 2 changes"),
        ("di@example.com", "ada asks for approval: 2 changes"),
    ]
    assert "Deposit: carried out (2 times)" in mailbox[-1][2]
    assert [each["title"] for each in posted] == [
        "ada asks for approval: 2 changes",
        "ada\u2019s request has ended: 2 changes",
    ]
    for text in (*(each[2] for each in mailbox), *map(json.dumps, posted)):
        assert (link in text, "7404" in text.replace(link, "")) == (True, False)


@pytest.mark.parametrize(
    ("url", "known"),
    [
        ("slack://T00000000/B00000000/abcdefghijklmnopqrstuvwx", True),
        ("workflows://flows.example.com/0123456789abcdef/signature", True),
        ("pigeon://loft", False),
    ],
)
def test_the_urls_of_slack_and_teams_are_known_and_a_wrong_one_stops_the_start(url, known):
    if known:
        notices.check_url("team", "TEAM_URL", url)
    else:
        with pytest.raises(InvalidEstate, match="TEAM_URL"):
            notices.check_url("team", "TEAM_URL", url)
