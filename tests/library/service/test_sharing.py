"""Who goes next, who is refused, and how long a peer that hangs is waited for. The clock is the test's own."""

import asyncio

import pytest

from locum import LocumError
from locum.service import retry
from locum.service.fair_queue import BURST, TURN_STEPS, FairQueue
from locum.service.http import TimeoutException
from locum.service.retry import Patience


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


async def queued(waits):
    """Each has joined the queue, and no tick has passed."""
    tasks = [asyncio.ensure_future(each) for each in waits]
    await asyncio.sleep(0)
    return tasks


def test_a_user_with_one_turn_goes_before_another_users_backlog():
    async def order():
        queue, started = FairQueue(2, Clock()), []

        async def start(wait, user):
            await wait(user)
            started.append(user)

        backlog = await queued(start(queue.step, "busy") for _ in range(60))
        before = len(started)
        await asyncio.gather(start(queue.turn, "quiet"), *backlog)
        return started[before:]

    later = asyncio.run(order())
    assert (later.index("quiet") <= TURN_STEPS + 1, len(later) > 40) == (True, True)


def test_users_are_served_by_steps_however_many_they_ask_for():
    async def order():
        queue, started = FairQueue(2, Clock()), []

        async def start(user):
            await queue.step(user)
            started.append(user)

        await asyncio.gather(*(start(user) for user in ["wide"] * 80 + ["narrow"] * 20))
        return started

    assert 19 <= asyncio.run(order())[BURST : BURST + 40].count("narrow") <= 20


def test_new_turns_are_refused_only_while_the_queue_is_slow_and_steps_never_are():
    async def run():
        queue = FairQueue(2, clock := Clock())
        waiting = await queued(queue.turn(f"user-{n}") for n in range(40))
        clock.now = 2.5
        with pytest.raises(LocumError, match="too busy") as refused:
            await queue.turn("late")
        await asyncio.gather(queue.step("late"), *waiting)
        await queue.turn("late")
        return refused.value.code, refused.value.status, queue.delay

    assert asyncio.run(run()) == ("overloaded", 429, 0)


def test_one_users_backlog_gets_only_that_user_refused():
    async def run():
        queue = FairQueue(2, clock := Clock())
        backlog = await queued(queue.turn("busy") for _ in range(60))
        for _ in range(3):
            clock.now += 1
            await next(each for each in backlog if not each.done())
        with pytest.raises(LocumError, match="Your earlier requests"):
            await queue.turn("busy")
        await queue.turn("quiet")
        return sum(not each.done() for each in backlog)

    assert asyncio.run(run()) > 0


def test_a_turn_that_is_given_up_leaves_the_queue():
    async def run():
        queue = FairQueue(2, clock := Clock())
        *gone, last = await queued(queue.turn(f"user-{n}") for n in range(20))
        for each in gone:
            each.cancel()
        await last
        clock.now = 60
        return queue.delay

    assert asyncio.run(run()) == 0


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
