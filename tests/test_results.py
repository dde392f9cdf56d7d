"""The shipped records: they open, and they give the committed tables and the quoted figures."""

import re
from pathlib import Path

import pytest

from gclbench.runs.plan import SHIPPED_RECORDS
from gclbench.runs.records import read_record, write_record
from tests.cli.driver import gclbench

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "results/README.md").read_text(encoding="utf-8")
TABLES = PAGE.partition("```sh\n")[2].partition("\n```")[0].replace("gclbench ", "").splitlines()


@pytest.fixture
def cells(tmp_path, monkeypatch):
    """The scored cells of the page's command that starts so, less its `against`."""
    monkeypatch.chdir(ROOT)

    def of(start, *keys):
        (command,) = (command for command in TABLES if command.startswith(start))
        command = re.sub(r" against=\S+", "", command)
        lines = gclbench(command, *keys, f"out={tmp_path}", "--json").lines
        scored = [line for line in lines if "mean" in line]
        assert scored
        return scored

    return of


def quoted(line):
    return f"{line['difference']:+.2f} ± {line['difference_ci95']:.2f}"


def test_every_shipped_record_opens_whole(tmp_path):
    paths = list(SHIPPED_RECORDS.glob("*.json"))
    assert paths
    for path in paths:
        write_record(read_record(path), tmp_path / "copy.json")
        assert (tmp_path / "copy.json").read_bytes() == path.read_bytes()


@pytest.mark.parametrize("command", TABLES)
def test_each_committed_table_is_rebuilt_without_running(command, tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    planned = gclbench(command, f"out={tmp_path}", "--dry-run", "--json").lines
    assert {line["status"] for line in planned} - {"gap"} == {"done"}
    assert gclbench(command, f"out={tmp_path}").status == 0
    table = min(tmp_path.glob("tables/*.md"), key=lambda path: len(path.name))
    assert table.read_bytes() == (ROOT / "results/tables" / table.name).read_bytes()


def test_the_readme_quotes_table_2(cells):
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    for line in cells("table 2"):
        if not line["control"]:
            published = f" [{line['published']:.2f}]" if line.get("published") else ""
            assert f"| {line['mean']:.2f} ± {line['std']:.2f}{published} |" in readme


def test_the_answers_quote_the_differences_from_srgcl(cells):
    for line in cells("table 2", "against=SR-GCL"):
        if line["control"] and line["method"] != "none" and line["difference"] is not None:
            assert quoted(line) in PAGE


def test_the_answers_on_molecules_quote_table_1(cells):
    differences = {}
    for line in cells("table 1", "against=SR-GCL dual"):
        if line["difference"] is not None:
            differences.setdefault((line["row"], line["backbone"]), []).append(quoted(line))
    section = PAGE.partition("## Do they hold on molecules?")[2].partition("\n## ")[0]
    rows = [re.findall(r"[+-][\d.]+ ± [\d.]+", row) for row in section.splitlines() if "±" in row]
    assert rows
    for row in rows:
        assert row in differences.values()


def test_every_cell_far_from_its_published_figure_is_listed(cells):
    page = (ROOT / "results/differences.md").read_text(encoding="utf-8")
    far = {
        (line["row"], f"{line['mean']:.2f}", f"{line['published']:.2f}")
        for line in cells("table 2") + cells("table results/finetuning.yaml")
        if line.get("published") and abs(line["mean"] - line["published"]) > 2
    }
    assert far == set(re.findall(r"^\| (.+?) \| [A-Z].+? \| ([\d.]+) \| ([\d.]+) \|", page, re.M))
