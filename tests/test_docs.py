"""Run the manual's examples as a reader would: a page at a time, in a folder with data.csv."""

import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from mixsim.cli.main import COMMANDS, main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(r"^```(sh|python|yaml)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def examples(page):
    return EXAMPLE.findall(page.read_text(encoding="utf-8"))


def run_line(line):
    command, _, target = line.partition(" > ")
    program, *arguments = shlex.split(command, comments=True)
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert (program, result.exit_code) == ("mixsim", 0), result.output
    if target:
        Path(target.split()[0]).write_bytes(result.stdout_bytes)


@pytest.mark.parametrize("page", [*filter(examples, PAGES)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_line("mixsim simulate model1 -n 300 > data.csv")
    for language, code in examples(page):
        if language == "python":
            exec(code, {})
        elif language == "yaml":
            Path("example.yaml").write_text(code, encoding="utf-8")
            run_line("mixsim run example.yaml")
        else:
            for line in code.splitlines():
                run_line(line)


@pytest.mark.parametrize("page", [*PAGES, ROOT / "results/README.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#:]+)[)#]", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(command):
    text = CliRunner().invoke(main, [command, "--help"]).output
    assert f"  mixsim {command}" in text.partition("Example")[2]
