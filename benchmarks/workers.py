"""One long-lived process per library, with its time limit and its peak memory."""

import json
import re
import select
import subprocess
import sys
from pathlib import Path

from family_calls import SKLEARN_SOLVERS

HERE = Path(__file__).parent
ENVIRONMENTS = HERE.parent / ".venv-peers"
COMMANDS = {
    "glmnet": [ENVIRONMENTS / "r/bin/Rscript", HERE / "glmnet.R"],
    "adelie": [ENVIRONMENTS / "adelie/bin/python", HERE / "calls.py", "adelie"],
    **{n: [ENVIRONMENTS / "older/bin/python", HERE / "calls.py", n] for n in ("celer", "glum")},
    **{
        n: [ENVIRONMENTS / "python/bin/python", HERE / "calls.py", n] for n in ("skglm", "himalaya")
    },
    **{
        n: [sys.executable, HERE / "calls.py", n]
        for n in ("ours", "sklearn", "lars", *SKLEARN_SOLVERS)
    },
}
GRACE = 0.5  # seconds in which a process may stop its own job
_running = {}


class NoResult(Exception):
    """The library is missing, failed or ran out of time."""


def run_job(name, job, limit):
    """The best time in seconds, and the peak memory in MB beyond what the loaded data takes."""
    if not Path(COMMANDS[name][0]).exists():
        raise NoResult("missing")
    if name not in _running:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        _running[name] = subprocess.Popen(COMMANDS[name], text=True, **pipes)
    process = _running[name]
    _ask(name, json.dumps(job), 120)
    before = peak_memory(process.pid, reset=True)
    seconds = float(_ask(name, limit, limit))
    if seconds > limit:
        raise NoResult(f"over {limit:.0f} s")
    return seconds, max(peak_memory(process.pid) - before, 0.0)


def _ask(name, line, limit):
    process = _running[name]
    print(line, file=process.stdin, flush=True)
    in_time = select.select([process.stdout], [], [], limit + GRACE)[0]
    answer = process.stdout.readline() if in_time else ""
    if not answer:
        process.kill()
        _running.pop(name).wait()
        raise NoResult("failed" if in_time else f"over {limit:.0f} s")
    return answer


def peak_memory(pid, reset=False):
    """In MB, on Linux."""
    if sys.platform != "linux":
        return float("nan")
    if reset:
        Path(f"/proc/{pid}/clear_refs").write_text("5")
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) / 1024 if found else 0
