"""The docs run. A block with a file's name is saved as that file, and `sh` blocks run in order.

`console` blocks need a venue or a cluster, so their commands are only parsed.
"""

import os
import re
import shlex
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from typer.main import get_command

from fillgate.cli.app import app
from fillgate.feeds.mapping import load_map
from fillgate_schemas.gates import Reason
from fillgate_schemas.metrics import CAPITAL, DERIVED, METRICS
from fillgate_schemas.policy import AgentPolicy, Policy
from tests.support.cli import ROOT
from tests.support.web import free_port

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)


def text_of(name):
    return (ROOT / "docs" / name).read_text()


def blocks(text):
    """The language, name and content of each."""
    return re.findall(r"^```(\w+) ?(\S*)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def save_files(text, folder):
    for _, name, content in blocks(text):
        if name:
            (folder / name).write_text(content)


@pytest.mark.parametrize("name", [p.name for p in PAGES[1:] if "```sh" in p.read_text()])
def test_its_commands_run(name, tmp_path):
    text = text_of(name).replace(":8080", f":{free_port()}")
    save_files(text, tmp_path)
    script = "".join(content for language, _, content in blocks(text) if language == "sh")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    with subprocess.Popen(
        ["bash", "-euxo", "pipefail", "-c", script],
        cwd=tmp_path,
        env=os.environ | {"PATH": path},
        process_group=0,
    ) as shell:
        try:
            assert shell.wait(200) == 0
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)


@each_page
def test_its_commands_and_options_exist(path):
    for line in re.findall(r"(?:`|^\$ )fillgate ([a-z][^`\n&|>]*)", path.read_text(), re.MULTILINE):
        command, words = get_command(app), shlex.split(line)
        while words and hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        known = {option for parameter in command.params for option in parameter.opts}
        assert {word for word in words if word.startswith("--")} <= known | {"--help"}, line


@each_page
def test_its_links_lead_somewhere(path):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", path.read_text()):
        linked = path.parent / target if target else path
        assert linked.exists(), target
        assert not anchor or anchor in anchors_of(linked)


def test_each_alert_leads_to_a_section():
    links = re.findall(r"runbook: (.*)#(.*)", (ROOT / "deploy/alerts.yaml").read_text())
    assert links
    assert [anchor for page, anchor in links if anchor not in anchors_of(ROOT / page)] == []


def anchors_of(path):
    headings = re.findall(r"^#+ (.*)", path.read_text().lower(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


def test_every_reason_metric_policy_key_and_command_is_documented():
    assert re.findall(r"^## (.*)", text_of("runbook.md"), re.MULTILINE) == [*Reason, "NO_LIVE_GATE"]
    keys = {*AgentPolicy.model_fields, *Policy.model_fields} - {"default", "agents"}
    commands = get_command(app).commands
    metrics = {"metrics.md": METRICS | DERIVED, "capital.md": CAPITAL}
    for page, names in (metrics | {"policy.md": keys, "commands.md": commands}).items():
        assert [name for name in names if f"`{name}`" not in text_of(page)] == []


def test_the_example_messages_and_map_are_accepted(file_site, tmp_path):
    file_site("init")
    for _, topic, content in blocks(text_of("messages.md")):
        file_site("publish", topic, "-", stdin=content)
    file_site.settle()
    assert file_site.tail("audit", "fault") == []
    [example] = (
        content
        for language, name, content in blocks(text_of("own-topic.md"))
        if (language, name) == ("toml", "")
    )
    (tmp_path / "map.toml").write_text(example)
    assert load_map(tmp_path / "map.toml").topic == "oms.executions"
