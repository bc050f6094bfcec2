"""`mixsim fit`."""

from pathlib import Path
from typing import Any

import click

from mixsim.cli import options
from mixsim.cli.output import show
from mixsim.errors import InputError


@click.command(short_help="Fit K = 1, 2, ... to a data file, and choose among them.")
@click.argument("data")
@options.formula
@click.option("-k", type=int, metavar="K", help="Fit only this number of components.")
@options.k_max
@options.equal_variance
@options.weights
@options.starts
@options.guard
@options.seed
@options.jobs
@options.out
@options.as_json
@options.quiet
@options.read_options
def fit(
    data: str,
    formula: str | None,
    k: int | None,
    out: Path | None,
    as_json: bool,
    quiet: bool,
    **settings: Any,
) -> None:
    """Fit mixtures of regressions to DATA; show the criteria and the model that BIC chooses.

    DATA is a CSV, TSV, xlsx, Parquet or Stata file, or - for standard input.

    \b
    Examples:
      mixsim fit data.csv --formula "y ~ x"
      mixsim fit data.csv --formula "log(y) ~ x + site" -k 2 --out analysis
    """
    if formula is None:
        raise InputError('Give the model with --formula, such as --formula "y ~ x".')
    if k is not None and settings["k_max"] is not None:
        raise InputError("-k fits one K, and --k-max compares several. Give only one of them.")
    from mixsim.api import fitting

    settings = options.given(**settings)
    if k is None:
        result = fitting.select(formula, data, **settings)
    else:
        result = fitting.Selection((fitting.fit(formula, data, k, **settings),))
    show(result, as_json, out)
