"""python -m tests.benchmarks [--quick] [--only PART] [--chart FILE]"""

import asyncio
from collections import defaultdict
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from fillgate.demo.broker import local_kafka
from tests.benchmarks import (
    bystander,
    fleet,
    imports,
    latency,
    one_agent,
    polls,
    questions,
    readers,
    year,
)
from tests.benchmarks.bench import Topics, install_peers
from tests.benchmarks.chart import bar_chart
from tests.benchmarks.throughput import (
    PARTITIONS,
    catch_up,
    check_pnl,
    gate_on_history,
    peers_on_history,
)
from tests.benchmarks.workload import publish_history

PARTS = [
    "peers",
    "scale",
    "latency",
    "bystander",
    "fleet",
    "year",
    "http",
    "questions",
    "dashboard",
    "agent",
    "polls",
    "imports",
]


def show(label, figures):
    print(f"{label}: " + ", ".join(f"{k} {v:,.2f}" for k, v in figures.items()), flush=True)


def ratio(rounds, above, below):
    return median(figures[above] / figures[below] for figures in rounds)


def against_peers(install, size, count, chart):
    peers, rounds = install_peers(), []
    for number in range(count):
        topics = install(f"peers-{number}", PARTITIONS)
        workload, figures = gate_on_history(topics, size)
        plain = install(f"plain-{number}", PARTITIONS)
        publish_history(plain.sender, size, only_fills=True)
        figures["fillgate, fills alone"] = workload.count / catch_up(plain)[0]
        rounds.append(figures | peers_on_history(topics, workload, peers))
        show(f"{workload.count:,} fills, PnL {workload.pnl} in all", rounds[-1])
    others = ["bare fetch", *peers]
    for ours in ("fillgate live", "fillgate replay", "fillgate, fills alone"):
        show(f"{ours}, as a multiple of", {name: ratio(rounds, ours, name) for name in others})
    if chart:
        names = ["fillgate live", "fillgate replay", "fillgate, fills alone", *others]
        chart.write_text(bar_chart({n: median(figures[n] for figures in rounds) for n in names}))


def at_scale(install, size):
    topics = install("large", PARTITIONS)
    workload = publish_history(topics.sender, 10 * size, fills_per_mark=1)
    seconds, peak_mb = catch_up(topics)
    restart_s = topics.timed("run", "--until-idle").seconds
    check_pnl(topics, workload)
    figures = {"s": seconds, "peak MB": peak_mb, "restart s": restart_s}
    show(f"{workload.count:,} fills, and about as many marks", figures)


def under_load(install, seconds, count, rate):
    pooled = defaultdict(list)
    for number in range(count):
        for answering in (latency.gate, latency.relay):
            name = answering.__name__
            topics = install(f"{name}-{rate}-{number}", 1, latency.POLICY)
            for kind, taken in latency.latencies(topics, answering, seconds, rate).items():
                pooled[name, kind] += taken
                show(f"{name}, a {kind}'s latency in ms", latency.percentiles(taken))
    for kind in ("claim", "fill"):
        gate, relay = (latency.percentiles(pooled[name, kind]) for name in ("gate", "relay"))
        figures = {f"gate {p}": gate[p] for p in gate} | {f"relay {p}": relay[p] for p in gate}
        ratios = {f"ratio at {p}": gate[p] / relay[p] for p in gate}
        probes = len(pooled["gate", kind])
        show(f"all {probes:,} {kind} probes, at {rate:,} fills a second", figures | ratios)


def with_a_dashboard(install, size, seconds, count):
    show("the dashboard", questions.dashboard(install("dashboard", PARTITIONS), size))
    rounds = []
    for number in range(count):
        rounds.append({})
        for name in ("closed", "open"):
            topics = install(f"{name}-{number}", 1, latency.POLICY)
            taken = latency.latencies(topics, questions.gate_with_http(name == "open"), seconds)
            rounds[-1] |= {
                f"{name} {which}": ms for which, ms in latency.percentiles(taken["claim"]).items()
            }
        show("a claim's latency in ms, with the dashboard", rounds[-1])
    show("open over closed", {p: ratio(rounds, f"open {p}", f"closed {p}") for p in ("p50", "p99")})


def for_one_agent(size):
    base = one_agent.costs(1000, only_buys=False)
    show("one agent, 1,000 fills", base)
    for fills, only_buys in ((size, False), (size // 100, True), (size // 10, True)):
        figures = one_agent.costs(fills, only_buys)
        figures["claim ratio"] = figures["claim us"] / base["claim us"]
        show(f"one agent, {fills:,} {'open lots' if only_buys else 'fills'}", figures)


def main(
    quick: Annotated[bool, typer.Option(help="A tenth of the size, and one round.")] = False,
    only: Annotated[list[str] | None, typer.Option(help=f"Any of {', '.join(PARTS)}.")] = None,
    chart: Annotated[Path | None, typer.Option(help="Write an SVG chart here.")] = None,
):
    parts = only or PARTS
    if set(parts) - set(PARTS):
        raise typer.BadParameter(f"--only takes {', '.join(PARTS)}")
    size, count, seconds = (100_000, 1, 10) if quick else (1_000_000, 3, 30)
    if "imports" in parts:
        for label, figures in imports.costs(megabytes=3.2 if quick else 32):
            show(label, figures)
    with TemporaryDirectory() as folder, local_kafka(jvm_options=["-Xmx1g"]) as broker:

        def install(*arguments):
            return Topics(broker, Path(folder), *arguments)

        if "peers" in parts:
            against_peers(install, size, count, chart)
        if "scale" in parts:
            at_scale(install, size)
        if "latency" in parts:
            under_load(install, seconds if quick else 50, count, latency.HEAVY)
            under_load(install, seconds if quick else 50, 1, latency.LIGHT)
        if "bystander" in parts:
            for load, figures in bystander.loads(
                install("bystander", 1, bystander.POLICY), size // 2
            ):
                show(f"a bystander's verdict, while another agent sends {load}", figures)
        if "fleet" in parts:
            for name, policy in fleet.POLICIES.items():
                figures = fleet.keeping_up(install(name, 1, policy), size // 100, 2 * seconds)
                show(f"{size // 100:,} agents, each with a feed, with {name}", figures)
        if "http" in parts:
            for load, figures in readers.verdict_times(install("http", 1, readers.POLICY), seconds):
                show(f"a verdict over HTTP, with {load}", figures)
        if "questions" in parts:
            topics = install("questions", PARTITIONS, questions.POLICY)
            show("on a long audit", questions.commands(topics, size))
        if "dashboard" in parts:
            with_a_dashboard(install, size, seconds, count)
    if "year" in parts:
        with TemporaryDirectory() as folder:
            show("an idle day", asyncio.run(year.idle_day(Path(folder), 1 if quick else 24)))
            show("after a year", year.after_a_year(Path(folder), 14 if quick else 365))
    if "agent" in parts:
        for_one_agent(size)
    if "polls" in parts:
        for venue, figures in asyncio.run(polls.poll_seconds(2 if quick else 12)).items():
            show(f"a poll of {venue}", figures)


if __name__ == "__main__":
    typer.run(main)
