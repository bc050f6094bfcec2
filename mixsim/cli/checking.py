"""`mixsim check`."""

from pathlib import Path
from typing import Any

import click

from mixsim.cli import options
from mixsim.cli.output import LOGGER, progress_bar, show
from mixsim.errors import InputError

BAR = "{desc}: {percentage:3.0f}%|{bar}| {remaining} left"


@click.command(short_help="Say whether the K chosen for a data file can be trusted.")
@click.argument("data")
@options.formula
@options.k_max
@options.equal_variance
@options.replications
@options.draws
@options.weights
@options.starts
@options.guard
@options.seed
@options.jobs
@options.out
@options.as_json
@options.quiet
@options.read_options
def check(
    data: str, formula: str | None, out: Path | None, as_json: bool, quiet: bool, **settings: Any
) -> None:
    """Choose K for DATA by BIC, and say in plain words whether the choice can be trusted.

    The verdict rests on recovery (--replications data sets from each plausible fit, 50 by default),
    one-component rivals, the residuals' envelope (-B draws, 499 by default), and stability. --out
    adds a report, and the fitted model as a config for `mixsim run` and `mixsim plan`.

    \b
    Examples:
      mixsim check data.csv --formula "y ~ x"
      mixsim check data.csv --formula "y ~ x" --out checked
    """
    if formula is None:
        raise InputError('Give the model with --formula, such as --formula "y ~ x".')
    from mixsim.api import checking

    with progress_bar(1, "Checking", quiet, bar_format=BAR) as bar:

        def advance(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        result = checking.check(formula, data, progress=advance, **options.given(**settings))
    show(result, as_json, out)
    if out is not None:
        LOGGER.info("%s is the fitted model, for `run` and `plan`.", out / checking.CONFIG_FILE)
