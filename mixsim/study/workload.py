"""A rough measure of work, for sizing chunks, showing the time left, and estimating a run."""

import time
from collections.abc import Collection, Iterable
from dataclasses import replace

from mixsim.inference.blrt import TestPlan
from mixsim.study.replication import Experiment, Part, replicate
from mixsim.study.scenarios import Cell

OVERHEAD_ROWS = 100  # an EM step's fixed cost, in rows
PROBE_N, PROBE_CELLS, PROBE_SECONDS = 2000, 8, 0.2
PROBE_TEST = TestPlan(draws=9, alpha=0.1)


def path_cost(experiment: Experiment, n: int, k_max: int) -> int:
    """The cost of fitting K = 1..k_max once."""
    return (n + OVERHEAD_ROWS) * (experiment.search.starts + 10) * (k_max * (k_max + 1) // 2)


def cost(
    experiment: Experiment, n: int, true_k: int, replication: int, parts: Collection[Part]
) -> int:
    """The expected cost of one data set, if its tests go as far as the true K."""
    paths = 1 + (experiment.folds or 0) * ("cv" in parts)
    total = paths * path_cost(experiment, n, experiment.k_max)
    if "blrt" in parts and (plan := experiment.plan_for(replication)):
        for k0 in range(1, min(true_k + 1, experiment.k_max)):
            early = plan.horizon if k0 < true_k else 4 * plan.exceedances
            draws = min(early, plan.draws) if plan.early_stop else plan.draws
            total += draws * path_cost(experiment, n, k0 + 1)
    return total


def estimate_seconds(costs: dict[Cell, int]) -> float:
    """Estimate the time on one core, by timing a little of the work in a few of the cells."""
    cells = [cell for cell, amount in costs.items() if amount]
    step = -(-len(cells) // PROBE_CELLS) or 1
    groups = (cells[first : first + step] for first in range(0, len(cells), step))
    return sum(
        _seconds_per_cost(group[-1]) * sum(map(costs.__getitem__, group)) for group in groups
    )


def _seconds_per_cost(cell: Cell) -> float:
    small = Cell(cell.scenario, min(cell.n, PROBE_N))
    search = replace(cell.experiment.search, starts=min(cell.experiment.search.starts, 100))
    probe = replace(small.experiment, search=search, test=PROBE_TEST)
    parts: tuple[Part, ...] = ("blrt",) if cell.wanted["blrt"] else ("fits",)
    replicate(probe, 1, parts)  # loads or compiles the kernel
    started, done, replication = time.perf_counter(), 0, 1
    while (elapsed := time.perf_counter() - started) < PROBE_SECONDS:
        replication += 1
        tests: Iterable[dict] = replicate(probe, replication, parts).get("blrt", ())
        done += path_cost(probe, small.n, probe.k_max)
        done += sum(test["draws"] * path_cost(probe, small.n, test["k1"]) for test in tests)
    return elapsed / done
