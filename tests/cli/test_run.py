import json
import statistics
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from tests.cli.driver import TINY, TINY_T, gclbench, line_of

GRAPHCL = f"run method=graphcl {TINY}"


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_main_job_prints_a_score_and_says_that_it_was_the_demo():
    result = gclbench(f"run method=SR-GCL backbone=t {TINY_T}")
    assert result.status == 0
    assert "method=srgcl backbone=T" in result.out
    assert " ± " in result.out
    assert "This was the demo" in result.out
    assert "budget=paper" in result.out


def test_a_line_agrees_with_its_record_and_names_its_files():
    line = line_of(GRAPHCL)
    record = json.loads(Path(line["record"]).read_text())
    assert line["scores"] == [result["score"] for result in record["results"]]
    assert line["mean"] == pytest.approx(statistics.mean(line["scores"]))
    assert line["std"] == pytest.approx(statistics.pstdev(line["scores"]))
    assert (line["metric"], line["budget"], len(line["scores"])) == ("roc_auc", "smoke", 2)
    assert Path(line["checkpoint"]).is_file()
    assert len(list(Path(line["model"]).iterdir())) == 2
    for result in record["results"]:
        assert result["valid"] == max(result["curve"]) == result["curve"][result["epoch"] - 1]


def test_a_repeated_run_reuses_its_record_and_a_fresh_one_repeats_its_scores():
    first, again, fresh = line_of(GRAPHCL), line_of(GRAPHCL), line_of(GRAPHCL, "out=other")
    assert [line["reused"] for line in (first, again, fresh)] == [False, True, False]
    assert first["scores"] == again["scores"] == fresh["scores"]


def test_raising_seeds_runs_only_the_new_ones():
    two = line_of(GRAPHCL)
    result = gclbench(GRAPHCL, "seeds=3", "--json")
    assert result.lines[0]["scores"][:2] == two["scores"]
    assert result.err.count(": done") == 1
    assert line_of(GRAPHCL, "seeds=1")["scores"] == two["scores"][:1]


def test_one_pretraining_serves_every_finetuning_and_a_changed_method_gets_its_own():
    made = line_of(f"pretrain method=graphcl {TINY}")
    assert len(made["losses"]) == 2
    assert line_of(GRAPHCL, "finetune.lr=0.01", "split=random")["checkpoint"] == made["checkpoint"]
    assert line_of(GRAPHCL, "method.ratio=0.3")["checkpoint"] != made["checkpoint"]


def test_a_given_checkpoint_scores_as_the_run_that_made_it():
    made = line_of(GRAPHCL)
    given = line_of("run budget=smoke dataset.limit=80", f"pretrained={made['checkpoint']}")
    assert (given["method"], given["scores"]) == ("graphcl", made["scores"])


def test_pretrain_seeds_spreads_the_seeds_over_checkpoints():
    record = json.loads(Path(line_of(GRAPHCL, "pretrain.seeds=2", "seeds=3")["record"]).read_text())
    assert [result["pretraining_seed"] for result in record["results"]] == [0, 1, 0]


def test_no_pretraining_reads_no_corpus_and_draws_an_encoder_for_each_seed():
    line = line_of(f"run method=none {TINY} corpus=zinc2m pretrain.epochs=5")
    made = json.loads(Path(line["record"]).read_text())["pretrainings"]
    assert line["corpus"] is None
    assert [entry["losses"] for entry in made] == [[], []]
    assert made[0]["checkpoint"] != made[1]["checkpoint"]


@pytest.mark.parametrize("flags", ["--json", "-m --json"])
def test_commas_sweep_and_a_field_goes_to_the_methods_that_have_it(flags):
    result = gclbench(f"run {flags} method=none,graphcl method.ratio=0.1 {TINY} seeds=1")
    assert [(line["method"], line["method.ratio"]) for line in result.lines] == [
        ("none", None),
        ("graphcl", 0.1),
    ]


def test_a_swept_key_is_in_each_result():
    result = gclbench(f"run method=none finetune.lr=0.1,0.01 {TINY} seeds=1")
    assert "finetune.lr=0.1 " in result.out
    assert "finetune.lr=0.01 " in result.out


def test_a_cell_without_meaning_is_a_failure_that_stops_no_other():
    result = gclbench(f"run --json method=srgcl,none backbone=G {TINY} seeds=1")
    assert result.status == 1
    assert "attention" in result.lines[0]["error"]
    assert len(result.lines[1]["scores"]) == 1


def test_a_diverging_loss_never_becomes_a_score():
    result = gclbench(GRAPHCL, "pretrain.lr=1e30", "--json")
    assert result.status == 1
    assert "NaN" in result.err
    assert "pretrain.lr" in result.err
    assert "mean" not in result.lines[0]
    assert not list(Path("runs").glob("records/*.json"))
    assert not list(Path("runs").glob("checkpoints/*.safetensors"))


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        ("rnu", "Did you mean run?"),
        ("run method=srgc", "Did you mean srgcl?"),
        ("run dataset=bbpb", "Did you mean bbbp?"),
        ("run metod=srgcl", "Did you mean method?"),
        ("run seed=3", "Did you mean seeds?"),
        ("run epochs=3", "Did you mean pretrain.epochs?"),
        ("run pretrain.epoch=3", "Did you mean pretrain.epochs?"),
        ("run method.view=node", "Did you mean method.views?"),
        ("run method.views=nodes", "Did you mean node?"),
        ("run budget=smal", "Did you mean small?"),
        ("run backbone=G", "backbone=T"),
        ("run seeds=0", "seeds=0 is not valid"),
        ("run method.node_ratio=high", "method.node_ratio=high is not valid"),
        ("run srgcl", "Expected key=value"),
        ("run method=attrmask negatives=hcl", "InfoNCE"),
        (f"run {TINY} negatives=progcl_mix negatives.fit=frozen", "each_epoch"),
        ("run dataset=missing.csv", "no file or folder"),
        ("run pretrained=missing.safetensors", "no file"),
        ("run out=a,b", "one value"),
        ("run pretrained=", "has no value"),
        ("run seeds=range(1,1)", "is empty"),
        ("run seeds=range(1,1000000000)", "more than 10,000 cells"),
        ("pretrain method=wl", "no encoder"),
    ],
)
def test_a_mistake_gets_one_message_and_status_2(command, advice):
    result = gclbench(command)
    assert (result.status, result.out) == (2, "")
    assert advice in result.err
    assert not Path("runs/records").exists()


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_asking_for_a_gpu_that_is_not_there_is_a_mistake():
    assert gclbench("run device=cuda").status == 2


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "gclbench", "--help"]
    shown = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "pretrain" in shown.stdout
    assert not [name for name in ("torch", "numpy", "rdkit") if name in shown.stderr]


def test_data_gives_the_frozen_split(mirror):
    frozen = json.loads((Path(__file__).parents[2] / "configs/splits/bbbp.json").read_text())
    line = line_of("data BBBP")
    assert line["graphs"] == 2039
    assert all(line[part] == frozen[part] for part in ("valid", "test", "dropped"))


def test_dense_attention_on_large_graphs_is_refused_before_it_starts(mirror):
    result = gclbench("run method=srgcl backbone=T dataset=REDDIT-BINARY budget=smoke")
    assert result.status == 2
    assert "backbone=BigBird" in result.err


def test_the_unsupervised_protocol_beats_the_majority_class_on_mutag(mirror):
    line = line_of("run method=graphcl dataset=MUTAG budget=smoke")
    assert line["metric"] == "accuracy"
    assert line["mean"] > 100 * 125 / 188


def test_the_process_prints_nothing_after_its_result():
    command = [sys.executable, "-m", "gclbench", *GRAPHCL.split(), "seeds=1"]
    ended = subprocess.run(command, capture_output=True, text=True, check=True)
    assert ended.stderr.endswith(": done\n")
