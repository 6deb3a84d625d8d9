"""Faults under load. With FILLGATE_TEST_LONG=1 they are longer; `pytest -s` shows the figures."""

import signal
import time
from contextlib import closing, suppress
from random import Random

import pytest
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource

from tests.faults.load import IS_LONG, Load
from tests.support.cli import eventually
from tests.support.site import Site, stop

pytestmark = pytest.mark.kafka


def has_logged(process, event):
    return f'"{event}"' in process.output.read_text()


def own_site(tmp_path, broker):
    env = {"FILLGATE_LOG": broker.url, "FILLGATE_TOPIC_PREFIX": "fillgate."}
    return closing(Site(tmp_path, env | {"FILLGATE_ALLOW_UNSAFE": "1"}))


def admin_of(broker):
    return AdminClient({"bootstrap.servers": broker.bootstrap_servers, "log_level": 0})


def test_kill_9(kafka_site, kafka_broker):
    random, kills = Random(9), 100 if IS_LONG else 3
    with Load(kafka_site, kafka_broker) as load:
        for kill in range(1, kills + 1):
            gate = kafka_site.start("run")
            eventually(lambda: has_logged(gate, "recovered"))  # noqa: B023
            if kill % 5 == 0:  # on a busy machine it could otherwise die before every commit
                load.await_more_verdicts()
            time.sleep(random.uniform(0, 2))
            gate.kill()
            gate.wait()
        kafka_site.start("run")
    print(f"\n{kills} kills: {load.check()}")


def test_a_paused_owner_is_replaced_and_fenced(kafka_site, kafka_broker):
    with Load(kafka_site, kafka_broker) as load:
        gates = [kafka_site.start("run"), kafka_site.start("run")]
        eventually(lambda: all(has_logged(gate, "recovered") for gate in gates))
        load.await_more_verdicts()
        gates[0].send_signal(signal.SIGSTOP)
        load.await_more_verdicts()
        takeover = load.longest_silence()
        gates[0].send_signal(signal.SIGCONT)
        load.await_more_verdicts()
        stop(gates[1])
        load.await_more_verdicts()
    print(f"\nSIGSTOP, {takeover:.1f} s between heartbeats: {load.check()}")


def test_a_send_that_fails_inside_a_transaction(kafka_site, kafka_broker):
    admin = admin_of(kafka_broker)

    def limit_gates_to(size):
        limit = ConfigEntry("max.message.bytes", size, incremental_operation=AlterConfigOpType.SET)
        name = kafka_site.env["FILLGATE_TOPIC_PREFIX"] + "gates"
        topic = ConfigResource("topic", name, incremental_configs=[limit])
        admin.incremental_alter_configs([topic])[topic].result()

    with Load(kafka_site, kafka_broker) as load:
        gate = kafka_site.start("run")
        load.await_more_verdicts()
        limit_gates_to("100")  # the audit's records still go through, and must be rolled back
        assert gate.wait(60) == 2
        assert "max.message.bytes" in gate.output.read_text()
        limit_gates_to("1048588")
        kafka_site.start("run")
        load.await_more_verdicts()
    print(f"\nfailed send: {load.check()}")


def test_a_broker_restart(tmp_path, start_kafka):
    broker = start_kafka()
    with own_site(tmp_path, broker) as site:
        with Load(site, broker) as load:
            site.start("run")
            load.await_more_verdicts()
            broker.stop()
            broker.start()
            load.await_more_verdicts()
        print(f"\nbroker restart: {load.check()}")


def test_losing_the_leader_of_three(tmp_path, start_kafka):
    broker = start_kafka(3)
    with own_site(tmp_path, broker) as site:
        with Load(site, broker) as load:
            site.start("run")
            load.await_more_verdicts()
            cluster = admin_of(broker).list_topics(timeout=30)
            leader = cluster.brokers[cluster.topics["fillgate.audit"].partitions[0].leader]
            addresses = broker.bootstrap_servers.split(",")
            broker.kill(addresses.index(f"{leader.host}:{leader.port}"))
            load.await_more_verdicts()
        silence = load.longest_silence()
        print(f"\nleader lost, {silence:.1f} s between heartbeats: {load.check()}")


@pytest.mark.skipif(not IS_LONG, reason="`make faults` runs it")
def test_a_mix_of_faults(tmp_path, start_kafka):
    """Two instances share their snapshots, and each fault comes while the last is being mended."""
    broker, random, shared = start_kafka(), Random(17), tmp_path / "shared"

    def start():
        return site.start("run", "--snapshot-dir", shared)

    def kill(index):
        gates[index].kill()
        gates[index].wait()
        gates[index] = start()

    def terminate(index):
        eventually(lambda: has_logged(gates[index], "assigned"))
        stop(gates[index])
        gates[index] = start()

    def pause(index):
        gates[index].send_signal(signal.SIGSTOP)
        time.sleep(random.uniform(1, 9))  # the group drops it after six seconds
        gates[index].send_signal(signal.SIGCONT)

    def damage_a_snapshot(index):
        for path in random.sample(files := sorted(shared.glob("*/*")), min(1, len(files))):
            with suppress(FileNotFoundError), path.open("r+b") as file:
                file.write(random.randbytes(4096))
        kill(index)

    def restart_the_broker(_):
        eventually(lambda: all(has_logged(gate, "assigned") for gate in gates))
        broker.stop()
        broker.start()

    counts = {kill: 180, terminate: 40, pause: 40, damage_a_snapshot: 30, restart_the_broker: 10}
    faults = random.sample(list(counts), sum(counts.values()), counts=list(counts.values()))
    with own_site(tmp_path, broker) as site:
        with Load(site, broker) as load:
            gates = [start(), start()]
            for number, fault in enumerate(faults):
                if number % 10 == 0:
                    load.await_more_verdicts()
                time.sleep(random.uniform(0, 3))
                assert [gate.poll() for gate in gates] == [None, None], "a gate gave up"
                fault(random.randrange(2))
        print(f"\n{len(faults)} faults: {load.check()}")
