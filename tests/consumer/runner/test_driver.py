import threading
from contextlib import aclosing

import pytest

from fillgate.runner.driver import Driver
from fillgate_core.engine import Engine, StepContext
from fillgate_schemas.policy import Policy
from fillgate_schemas.records import Record
from fillgate_schemas.times import MILLISECOND
from fillgate_schemas.topics import Topic
from tests.support.engine import START, as_bytes, card, close, when

CONTEXT = StepContext(START, START)
HALT = {"type": "halt", "id": "h", "agent": "a", "by": "ops", "why": "test"}


def records(*documents, start=0):
    return [
        Record(offset, START // MILLISECOND, None, as_bytes(document))
        for offset, document in enumerate(documents, start)
    ]


def claim(scorecard):
    return {Topic.CLAIMS: records({"agent": "a", "as_of": when(-60), "scorecard": scorecard})}


def opens_the_gate(written):
    events = [record.value for record in written if record.topic is Topic.GATES]
    return bool(events) and b'"state":"OPEN"' in events[-1]


@pytest.mark.parametrize(
    ("inputs", "thread"),
    [
        ({Topic.FILLS: records(close(1))}, "MainThread"),
        ({Topic.FILLS: records(*[close(1)] * 1001)}, "engine"),
        ({Topic.CONTROL: records(HALT)}, "engine"),
    ],
    ids=["short", "long", "control"],
)
async def test_where_a_step_runs_does_not_change_its_output(inputs, thread, monkeypatch):
    expected = Engine(0, 1).step(CONTEXT, inputs)
    step, threads = Engine.step, []

    def recording_step(*arguments):
        threads.append(threading.current_thread().name.partition("_")[0])
        return step(*arguments)

    monkeypatch.setattr(Engine, "step", recording_step)
    async with aclosing(Driver.temporary(0, 1)) as driver:
        assert await driver.step(CONTEXT, inputs) == expected
    assert threads == [thread]


@pytest.mark.parametrize(("tolerance", "opens"), [(0, False), (1, True)])
async def test_a_temporary_driver_starts_with_the_given_policy(tolerance, opens):
    policy = Policy.model_validate({"default": {"money_tolerance": tolerance}})
    async with aclosing(Driver.temporary(0, 1, policy=policy)) as driver:
        written = await driver.step(CONTEXT, {Topic.FILLS: records(close(10)), **claim(card(10.5))})
        assert not driver.keeps_snapshots
    assert opens_the_gate(written) is opens
