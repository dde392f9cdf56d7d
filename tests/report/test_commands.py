"""`table`, `report` and `select=validation`, from the command line."""

import json
import re
import shlex
from base64 import b64decode
from html import unescape
from pathlib import Path
from xml.etree import ElementTree

import pytest

from gclbench.cli import main
from gclbench.protocols.kinds import PROTOCOLS
from gclbench.report.sweeps import find_sweeps
from gclbench.runs import plan
from gclbench.runs.gather import gather
from gclbench.runs.keys import expand, parse
from gclbench.runs.records import write_record
from gclbench.runs.settings import RunSettings
from tests.report.fabricated import record_of

TINY = "dataset=demo budget=smoke dataset.limit=80 corpus.limit=32 backbone.width=8 seeds=2"
FAILING = """
from dataclasses import dataclass
from gclbench import ShallowMethod
from gclbench.contrast import subtrees

@dataclass(eq=False)
class Mine(ShallowMethod):
    def features(self, dataset):
        raise ValueError("no luck")
"""
COUNTING = FAILING.replace(
    'raise ValueError("no luck")', "return subtrees.counts(dataset.graphs, 0)"
)


@pytest.fixture
def call(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def call(words):
        status = main([*shlex.split(words), "--json"])
        out, err = capsys.readouterr()
        return status, [json.loads(line) for line in out.splitlines()], err

    return call


def fabricate(words, folder="runs/records", name="0", **fields):
    """A record for each cell of a sweep, each scoring a point more than the last."""
    entries = plan.Plan.of(expand(parse(words.split())), RunSettings()).entries
    for number, task in enumerate(entry.task for entry in entries):
        scores = [
            [70.0 + number + seed * fold for fold in range(3)] for seed in range(task.cell.seeds)
        ]
        path = Path(folder, f"{task.record_stem}-{name}.json")
        write_record(record_of(task, scores, **fields), path)


def test_a_table_runs_what_is_missing_and_marks_what_fails(call):
    Path("methods").mkdir()
    Path("methods/mine.py").write_text(FAILING)
    words = f"table 1 method=none,graphcl backbone=G {TINY}"

    status, lines, _ = call(f"{words} add=mine")
    assert status == 1
    assert [line["method"] for line in lines if "error" not in line] == ["none", "graphcl"]
    assert lines[1]["difference"] == pytest.approx(lines[1]["mean"] - lines[0]["mean"])
    for suffix in ("md", "tex", "csv", "html"):
        assert "no luck" in Path(f"runs/tables/transfer.{suffix}").read_text("utf-8")
    assert not Path("runs/models").exists()

    status, again, _ = call(words)
    assert status == 0
    assert [(line["scores"], line["reused"]) for line in again] == [
        (line["scores"], True) for line in lines[:2]
    ]
    _, planned, _ = call(f"{words.replace('seeds=2', 'seeds=3')} --dry-run")
    assert [(line["status"], line["missing_runs"]) for line in planned] == [("missing", 1)] * 2


def test_a_dry_run_counts_each_of_the_seeds_that_share_a_job(call, monkeypatch):
    monkeypatch.setattr(type(PROTOCOLS["transfer"]), "seeds_at_once", lambda *_: 2)
    _, [line], summary = call(f"table 1 method=graphcl backbone=G {TINY} --dry-run")
    assert line["missing_runs"] == 2
    assert "Checkpoints to make: 1. Seeds to score: 2." in summary


def test_run_and_table_select_on_validation(call):
    words = f"method=none backbone=G finetune.lr=0.0001,0.03 {TINY}"
    _, candidates, _ = call(f"run {words}")
    best = max(candidates, key=lambda line: line["valid"])
    for command in ("run", "table 1"):
        _, [line], _ = call(f"{command} {words} select=validation")
        assert line["scores"] == best["scores"]
        assert line["chosen"] == {f"finetune.lr={best['finetune.lr']}": 1}


@pytest.mark.parametrize("keys", ["against=nobody", "publised=true", "controls=maybe", "missing=0"])
def test_a_mistake_runs_nothing(call, keys):
    assert call(f"table 1 method=none {TINY} {keys}")[:2] == (2, [])
    assert not Path("runs").exists()


def test_shipped_records_serve_a_users_table_and_are_marked(call, tmp_path, monkeypatch):
    monkeypatch.setattr(plan, "SHIPPED_RECORDS", tmp_path / "shipped")
    monkeypatch.setenv("GCLBENCH_MIRROR", str(tmp_path / "empty"))
    fabricate("method=graphcl dataset=nci1 method.ratio=0.3,0.4", "shipped", code="older")
    Path("mine.yaml").write_text(
        "datasets: [nci1]\n"
        "rows: [{label: Best, method: graphcl, choose: [{method.ratio: 0.3}, {method.ratio: 0.4}]}]"
    )
    status, [line], _ = call("table mine.yaml reuse=any_code")
    assert (status, line["chosen"], line["shipped"]) == (0, {"method.ratio=0.4": 15}, True)
    assert re.search(r"Best \(tuned\).*†‡", Path("runs/tables/mine.md").read_text("utf-8"))


def test_only_the_added_row_runs_beside_shipped_records_and_gaps(call, tmp_path, monkeypatch):
    monkeypatch.setattr(plan, "SHIPPED_RECORDS", tmp_path / "shipped")
    Path("methods").mkdir()
    Path("methods/mine.py").write_text(COUNTING)
    fabricate(f"method=none backbone=G {TINY}", "shipped", code="older")
    fabricate(f"method=mine {TINY.replace('backbone.width=8', '')}", code="before the edit")
    words = f"table 1 method=none,graphcl backbone=G add=mine reuse=any_code missing=skip {TINY}"

    planned = call(f"{words} --dry-run")[1]
    assert [line["status"] for line in planned] == ["done", "gap", "missing"]
    status, (shipped, skipped, added), _ = call(words)
    assert (status, shipped["shipped"], {"mean", "error"} & skipped.keys()) == (0, True, set())
    assert (added["reused"], added["older_code"]) == (False, False)
    assert not Path("runs/checkpoints").exists()
    assert re.search(r"GraphCL.*– \(1\)", Path("runs/tables/transfer.md").read_text("utf-8"))
    assert call(words)[1][2]["reused"]


def test_gathering_keeps_budgets_apart_and_prefers_this_code(call):
    fabricate("method=none,srgcl dataset=dd,mutag budget=paper,small")
    fabricate("method=srgcl dataset=mutag", name="1", code="older", written="2030")
    fabricate("method=wl dataset=mutag", code="older")
    gathered = gather(RunSettings())
    paper, small = gathered.grids
    assert (paper.budget, small.budget, gathered.superseded) == ("paper", "small", 1)
    assert [row.name for row in paper.rows] == ["No Pre-Train [G]", "SR-GCL [T/BigBird]", "WL"]
    assert [row.title for row, _, slot, _ in paper.filled() if slot.is_older] == ["WL"]
    assert paper.rows[1].slots[0].published.mean == 78.70


def test_sweeps_include_the_default_that_another_command_ran(call):
    fabricate("method=srgcl dataset=dd,mutag")
    fabricate("method=srgcl dataset=mutag method.temperature=10,2")
    fabricate("method=srgcl dataset=mutag method.node_ratio=0.6,0.8 method.edge_ratio=0.7")
    fabricate("method=srgcl dataset=mutag method.node_ratio=0.6")
    [grid] = gather(RunSettings()).grids
    assert [sweep.axes for sweep in find_sweeps(grid)] == [
        {"method.edge_ratio": ["0.7", "0.8"], "method.node_ratio": ["0.6", "0.8"]},
        {"method.temperature": ["0.1", "2.0", "10.0"]},
    ]


def test_the_report_is_one_page_with_every_figure(call):
    assert call("report")[0] == 2
    records = "my $runs/records"
    fabricate("method=none,graphcl,joao dataset=mutag,nci1", records)
    fabricate("method=graphcl dataset=mutag method.temperature=0.5", records)
    Path(records, "torn.json").write_text("{")

    status, [line], err = call("report 'out=my $runs'")

    page = Path(line["report"]).read_text("utf-8")
    assert (status, line["records"]) == (0, 7)
    assert "torn.json is damaged" in err
    assert "torn.json is damaged" in page
    assert re.findall("<h3>(.*)</h3>", page) == [
        "Ours against published",
        "Gain from pre-training",
        "Critical differences",
        "Score against cost",
        "Sensitivity of GraphCL [G] to method.temperature",
        "Pre-training loss",
    ]
    for link in re.findall(r'(?:src|href)="([^"]*)"', page):
        assert link.startswith(("data:", "#"))
        if "svg" in link[:20]:
            assert ElementTree.fromstring(b64decode(link.partition(",")[2])).tag.endswith("svg")
    commands = [shlex.split(unescape(text)) for text in re.findall("<code>(.*)</code>", page)]
    rerun = {"method": "graphcl", "dataset": "mutag", "method.temperature": 0.5, "seeds": 5}
    assert rerun | {"out": str(Path("my $runs").resolve())} in [parse(c[2:]) for c in commands]
