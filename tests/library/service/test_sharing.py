"""Who goes next, who is refused, and how long a peer that hangs is waited for. The clock is the test's own."""

import asyncio
from itertools import count

import pytest

from locum import LocumError
from locum.service import retry
from locum.service.fair_queue import SLOTS, FairQueue
from locum.service.http import TimeoutException
from locum.service.retry import Patience


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


async def settled():
    for _ in range(5):
        await asyncio.sleep(0)


class Crowd:
    """Its process is always busy, so a slot is freed only when the test ends some work."""

    def __init__(self):
        self.clock, self.started, self._running = Clock(), [], []
        self.queue = FairQueue(2, self.clock, count().__next__)

    async def work(self, name):
        self.started.append(name)
        self._running.append(ends := asyncio.Event())
        await ends.wait()

    async def step(self, user, turn):
        with self.queue.step(user, turn) as ticket:
            await ticket
            await self.work(user)

    async def turn(self, user, steps):
        ticket = await self.queue.turn(user)
        await self.work(f"{user} plans")
        await asyncio.gather(*(self.step(user, ticket) for _ in range(steps)))

    async def send(self, *users, steps=2):
        turns = [asyncio.ensure_future(self.turn(user, steps)) for user in users]
        await settled()
        return turns

    async def end(self, pieces=10**6):
        for _ in range(pieces):
            if not self._running:
                return
            assert len(self._running) <= SLOTS
            self._running.pop(0).set()
            await settled()


def with_a_crowd(test):
    async def run():
        await test(Crowd())

    def runs():
        asyncio.run(run())

    return runs


@with_a_crowd
async def test_a_users_turn_takes_its_share_beside_anothers_backlog(crowd):
    heavy = await crowd.send(*["busy"] * 60, steps=16)
    await crowd.end(30)
    before, [quiet] = len(crowd.started), await crowd.send("quiet")
    while not quiet.done():
        await crowd.end(1)
    assert len(crowd.started) - before <= 4 * SLOTS
    await crowd.end()
    assert [each.result() for each in heavy] == [None] * 60


@with_a_crowd
async def test_users_are_served_by_steps_however_many_they_ask_for(crowd):
    await crowd.send("wide", steps=60)
    await crowd.send("narrow", steps=20)
    await crowd.end()
    together = crowd.started[crowd.started.index("narrow") :][:40]
    assert (together.count("narrow"), together.count("wide")) == (20, 20)


@with_a_crowd
async def test_turns_that_have_begun_end_before_the_crowd_behind_them_begins(crowd):
    first, *_ = await crowd.send(*(f"user-{n}" for n in range(100)))
    while not first.done():
        await crowd.end(1)
    assert sum(name.endswith("plans") for name in crowd.started) <= 2 * SLOTS


@with_a_crowd
async def test_new_turns_are_refused_only_while_the_queue_is_slow_and_steps_never_are(crowd):
    admitted = await crowd.send(*(f"user-{n}" for n in range(40)))
    crowd.clock.now = 2.5
    [late] = await crowd.send("late")
    assert (late.exception().code, late.exception().status, crowd.queue.delay) == ("overloaded", 429, 2.5)
    await crowd.end()
    await crowd.send("late")
    assert ([each.result() for each in admitted], crowd.started[-1]) == ([None] * 40, "late plans")


@with_a_crowd
async def test_one_users_backlog_gets_only_that_user_refused(crowd):
    await crowd.send(*["busy"] * 60, steps=16)
    await crowd.end(SLOTS)
    crowd.clock.now = 3
    again, quiet = await crowd.send("busy", "quiet")
    await crowd.end()
    assert ("Your earlier requests" in again.exception().message, quiet.result()) == (True, None)


@with_a_crowd
async def test_a_turn_that_is_given_up_leaves_the_queue(crowd):
    turns = await crowd.send(*(f"user-{n}" for n in range(20)))
    for each in turns[SLOTS:-1]:
        each.cancel()
    await crowd.end()
    crowd.clock.now = 60
    assert (turns[-1].result(), len(crowd.started), crowd.queue.delay) == (None, 3 * (SLOTS + 1), 0)


@pytest.mark.parametrize("busy", [False, True])
def test_work_that_waits_for_a_slow_system_keeps_nobody_out(busy):
    async def run():
        # An idle process frees the slots with its clock standing still, and a busy one as its clock goes on.
        queue = FairQueue(10**9, *((count().__next__, count().__next__) if busy else (Clock(), Clock())))
        return await asyncio.gather(*(queue.turn(f"user-{n}") for n in range(5 * SLOTS)))

    assert len(set(asyncio.run(asyncio.wait_for(run(), 60)))) == 5 * SLOTS


def test_only_the_first_calls_wait_for_a_peer_that_hangs_and_it_is_used_again_when_it_answers(monkeypatch):
    monkeypatch.setattr(retry, "MOMENT_SECONDS", 0.01)
    patience, sent = Patience("The peer", clock := Clock()), []

    async def times_out():
        sent.append("in full")
        raise TimeoutException("")

    async def hangs():
        sent.append("for a moment")
        await asyncio.Event().wait()

    async def answers():
        return "here"

    async def run():
        for send in [times_out] * retry.TIMEOUTS + [hangs] * 5:
            clock.now += 0.001
            with pytest.raises(LocumError, match="The peer is not answering"):
                await patience.call(send)
        clock.now += 1
        return [await patience.call(answers) for _ in range(3)]

    assert asyncio.run(run()) == ["here"] * 3
    assert sent == ["in full"] * retry.TIMEOUTS + ["for a moment"]
