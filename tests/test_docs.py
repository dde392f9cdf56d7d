"""The README and the manual: their commands work, their links resolve, and no key is missing."""

import re
import shlex
import shutil
from contextlib import chdir
from functools import partial
from pathlib import Path
from string import Template

import pandas as pd
import pytest
from rdkit import Chem, RDConfig
from rdkit.Chem import Crippen

from gclbench import api
from gclbench.cli.arguments import COMMANDS
from gclbench.data.catalogue import named_sources
from gclbench.runs.keynames import general_keys
from gclbench.runs.settings import RunSettings
from tests.cli.driver import TINY_T, gclbench, line_of
from tests.conftest import MIRROR

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
OTHER_PAGES = [ROOT / "CHANGELOG.md", *sorted(ROOT.glob("results/**/*.md"))]
TINY = {"budget": "smoke", "seeds": 1, "backbone.width": 16, "pretrain.epochs": 1}
TINY_SET = {"dataset.limit": 100, "corpus.limit": 32, "finetune.epochs": 1}
TINY_GRAPH = {"probe.steps": 20}


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def code(page, language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", read(page), re.DOTALL))


def prose(page):
    return re.sub(r"```.*?```", "", read(page), flags=re.DOTALL)


def write_users_files():
    source = Path(RDConfig.RDDataDir) / "Pains/test_data/wehi_mols.csv"
    assay = pd.read_csv(source, names=["smiles", "id"], nrows=40)
    assay[:4].to_csv("molecules.csv", index=False)
    assay["pIC50"] = [5 + Crippen.MolLogP(Chem.MolFromSmiles(text)) for text in assay["smiles"]]
    assay.to_csv("assay.csv", index=False)
    Path("MY_GRAPHS").mkdir()
    for name, rows in {
        "A": [f"{n + 1}, {(n ^ 1) + 1}" for n in range(80)],
        "graph_indicator": [n // 2 + 1 for n in range(80)],
        "graph_labels": [n % 2 for n in range(40)],
    }.items():
        Path(f"MY_GRAPHS/MY_GRAPHS_{name}.txt").write_text("\n".join(map(str, rows)))


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    """A folder with the files that the pages name, and the lines of two runs in it."""
    folder = tmp_path_factory.mktemp("docs")
    with chdir(folder):
        write_users_files()
        run = shrunk(["run", "method=graphcl", "dataset=assay.csv"])
        return folder, line_of(*run), line_of(f"pretrain backbone=T {TINY_T}")


@pytest.fixture
def in_users_folder(prepared, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(prepared[0], tmp_path / "user"))


def downloaded_sets(words):
    asked = "".join(word.partition("=")[2] for word in words if word.startswith("dataset="))
    return [named_sources()[name] for name in set(asked.split(",")) - {"demo"} & {*named_sources()}]


def shrunk(words):
    """The command with tiny settings in place of its own, and a costly default narrowed."""
    command, given = words[0], {word.partition("=")[0] for word in words}
    if command == "check":
        return words if "backbone" in given else [*words, "backbone=G", "dataset=mutag"]
    if command not in ("run", "pretrain", "table", "diagnose"):
        return words
    is_one_graph = any(source.protocol == "node" for source in downloaded_sets(words))
    tiny = TINY | (TINY_GRAPH if is_one_graph else TINY_SET)
    if "pretrained" in given:
        del tiny["backbone.width"]
    if "backbone=T" in words:
        tiny |= {"backbone.gin_width": 16, "backbone.feedforward": 16}
    if command == "table":
        tiny |= {"controls": False}
        tiny |= {} if "method" in given else {"method": "dgi" if is_one_graph else "graphcl"}
    own = [word for word in words if word.partition("=")[0] not in tiny]
    return own + [f"{key}={value}" for key, value in tiny.items()]


@pytest.mark.usefixtures("in_users_folder")
@pytest.mark.parametrize("page", [p for p in PAGES if code(p, "bash")], ids=lambda page: page.name)
def test_the_commands_work(page, prepared):
    _, trained, attentive = prepared
    left_out = []
    for line in code(page, "bash").splitlines():
        checkpoint = (attentive if "explain" in line else trained)["checkpoint"]
        text = Template(line).substitute(CHECKPOINT=checkpoint, MODEL=trained["model"])
        program, *words = shlex.split(text, comments=True)
        assert program == "gclbench", line
        loads_data = words[0] != "check" and "--dry-run" not in words
        if loads_data and downloaded_sets(words) and not MIRROR:
            left_out.append(line)
            continue
        result = gclbench(*shrunk(words))
        assert result.status == 0, f"{line}\n{result.err}"
    if left_out:
        pytest.skip(f"set GCLBENCH_MIRROR to run {len(left_out)} more of its commands")


@pytest.mark.usefixtures("in_users_folder")
def test_the_python_works(monkeypatch):
    tiny = {key.replace(".", "__"): value for key, value in (TINY | TINY_SET).items()}
    monkeypatch.setattr(api, "run", partial(api.run, **tiny))
    names = {}
    exec(code("docs/python.md", "python"), names)
    assert names["predictions"]["pIC50_pred"].between(2, 14).all()
    assert names["pipeline"].predict(["CCO"]).shape == (1,)


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES + OTHER_PAGES, ids=lambda page: page.name)
def test_every_relative_link_resolves(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_links_to_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name}" not in read("README.md")] == []


def test_the_reference_names_every_command_and_general_key():
    named = set(re.findall(r"`([\w.]+)", read("docs/reference.md")))
    assert {*COMMANDS, *general_keys()} - named == set()
    named |= set(re.findall(r"`(launcher\.\w+)", read("docs/clusters.md")))
    assert set(RunSettings.keys()) - named == set()
