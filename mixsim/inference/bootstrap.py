"""The parametric bootstrap: the one routine behind the test, the diagnostics and the checks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from mixsim.arrays import Floats, random_stream
from mixsim.errors import InputError
from mixsim.mixture.batch import Batch, orthonormalise, standardise
from mixsim.mixture.parameters import Mixture, Sample
from mixsim.parallel import in_threads

Result = TypeVar("Result")
MAX_DRAWS = 1_000_000
ROWS_PER_BATCH = 16_000  # amortises Python's share, yet keeps a kernel call short for Ctrl-C
DRAWS_PER_BATCH = 50


@dataclass(frozen=True, eq=False)
class Draws:
    """Some bootstrap samples, ready to fit."""

    responses: Floats  # (draws, n)
    batch: Batch
    seeds: list[int]  # for each draw's starts


class Bootstrap:
    """Samples from `model` at fixed covariates. A draw depends only on the seed and its number."""

    def __init__(self, model: Mixture, x: Floats, seed: int) -> None:
        self.model, self.x, self.seed = model, x, seed
        self._basis = orthonormalise(x)
        self.batch_size = max(1, min(DRAWS_PER_BATCH, ROWS_PER_BATCH // len(x)))

    def draw(self, numbers: range) -> Draws:
        """Make draws that lie in one batch. A batch shares a stream, which is costly to start."""
        size = self.batch_size
        index, first = divmod(numbers.start, size)
        rng, wanted = random_stream(self.seed, "draws", index), slice(first, first + len(numbers))
        seeds = rng.integers(2**63, size=size)[wanted].tolist()
        responses = self.model.sample(self.x, rng, size)[wanted]
        return Draws(responses, standardise(self._basis, responses), seeds)

    def map(
        self, analyse: Callable[[Draws], Result], numbers: range, jobs: int | None = 1
    ) -> Iterator[Result]:
        """Yield `analyse` of each batch of the consecutively numbered draws, in order."""
        start, stop, size = numbers.start, numbers.stop, self.batch_size
        batches = (
            range(max(first, start), min(first + size, stop))
            for first in range(start - start % size, stop, size)
        )
        return in_threads(lambda batch: analyse(self.draw(batch)), batches, jobs)


def check_draws(draws: int, least: int = 1) -> None:
    if not least <= draws <= MAX_DRAWS:
        raise InputError(f"draws is {draws}. Give a number from {least} to {MAX_DRAWS:,}.")


def refuse_weights(sample: Sample) -> None:
    if sample.weights is not None:
        raise InputError(
            "The bootstrap cannot use survey weights: its samples come from the fitted model, not "
            "from the survey's design, so it would misstate the uncertainty. Leave the weights "
            "out, or use `fit`, which gives sandwich standard errors."
        )
