"""Run a job in a process of its own, for its time and peak memory; print Markdown tables."""

import math
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryFile

import psutil

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Measure:
    seconds: float  # inside the process, without start-up or reading
    process_seconds: float  # of a process that does the job once
    megabytes: float
    loglik: float = math.nan
    finished: bool = True  # if not, the job was cut off and took at least this long


def run_process(command, limit=math.inf, folder=None):
    """Return the wall time, peak memory and output. The time is infinite past the limit."""
    start, peak = time.perf_counter(), 0
    with TemporaryFile("w+") as output, TemporaryFile("w+") as errors:
        process = psutil.Popen(list(map(str, command)), stdout=output, stderr=errors, cwd=folder)
        while process.poll() is None:
            if time.perf_counter() - start > limit:
                process.kill()
                process.wait()
                output.seek(0)
                return math.inf, peak / 1e6, output.read()
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.01)
        seconds = time.perf_counter() - start
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            raise RuntimeError(errors.read().strip())
        return seconds, peak / 1e6, output.read()


@cache
def installed(program):
    if program in ("mixsim", "sklearn"):
        found = find_spec(program) is not None
    else:
        probe = ["Rscript", "-e", f"library({program})"]
        found = (
            shutil.which("Rscript") and not subprocess.run(probe, capture_output=True).returncode
        )
    if not found:
        print(f"Skipping {program}: it is not installed.", file=sys.stderr)
    return bool(found)


def measure(job, *arguments, limit=math.inf):
    """Time a job of jobs.py or peers.R. Returns None for a peer that is absent or fails."""
    program = job.split("_")[0]
    if not installed(program):
        return None
    in_python = program in ("mixsim", "sklearn")
    runner = [sys.executable, HERE / "jobs.py"] if in_python else ["Rscript", HERE / "peers.R"]
    try:
        wall, megabytes, output = run_process([*runner, job, *arguments], limit)
    except RuntimeError as error:
        if program == "mixsim":
            raise
        print(f"{job} failed: {' '.join(str(error).split())[-150:]}", file=sys.stderr)
        return None
    if wall == math.inf:
        started = float(output.split()[0]) if output else time.time()
        return Measure(time.time() - started, limit, megabytes, finished=False)
    repeating, seconds, loglik = map(float, output.split()[-3:])
    return Measure(seconds, wall - repeating, megabytes, loglik)


def print_table(title, header, rows):
    print(f"\n## {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(cell, row))} |", flush=True)


def cell(value):
    if not isinstance(value, float):
        return str(value)
    return "n/a" if math.isnan(value) else f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
