"""Runs Kafka's jars on this machine's Java."""

import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from fillgate.demo.broker.host import Jvm, NoBrokerError
from fillgate.demo.broker.jars import kafka_jars

OLDEST_JAVA = 17

# Leads the process group that the JVMs join. Its stdin closes when we die, even by SIGKILL.
# It forks out of the group so as to survive the group's death and remove the data.
REAPER = """
import os, shutil, signal, sys, time
signal.signal(signal.SIGHUP, signal.SIG_IGN)
group = os.getpid()
sys.stdin.buffer.read()
if os.fork() == 0:
    os.setsid()
    os.killpg(group, signal.SIGKILL)
    time.sleep(1)
    shutil.rmtree(sys.argv[1], ignore_errors=True)
else:
    os.wait()
"""


class LocalJava:
    bind_address = "127.0.0.1"

    def __init__(self, command: Sequence[str], process_group: int) -> None:
        self._command = command
        self._process_group = process_group
        self.started: list[subprocess.Popen[bytes]] = []

    def java(self, arguments: Sequence[str], output: Path) -> Jvm:
        with output.open("ab") as sink:
            process = subprocess.Popen(
                [*self._command, *arguments],
                cwd=output.parent,
                stdin=subprocess.DEVNULL,
                stdout=sink,
                stderr=subprocess.STDOUT,
                process_group=self._process_group,
            )
        self.started.append(process)
        return process


@contextmanager
def local_java(directory: Path) -> Iterator[LocalJava]:
    command = [_find_java(), "-cp", str(kafka_jars() / "*")]
    with subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", REAPER, directory],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        process_group=0,
    ) as reaper:
        host = LocalJava(command, reaper.pid)
        try:
            yield host
        finally:
            os.killpg(reaper.pid, signal.SIGKILL)
            for process in host.started:
                process.wait()


def _find_java() -> str:
    home = os.environ.get("JAVA_HOME")
    java = shutil.which("java", path=Path(home, "bin") if home else None)
    if java is None:
        raise NoBrokerError(f"java is not {'in JAVA_HOME' if home else 'on the PATH'}")
    banner = subprocess.run([java, "-version"], capture_output=True, text=True).stderr
    version = re.search(r'version "(\d+)', banner)
    if version is None or int(version[1]) < OLDEST_JAVA:
        raise NoBrokerError(f"{java} is not Java {OLDEST_JAVA} or later")
    return java
