import json
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

from gclbench.codehash import hash_source, hash_sources
from gclbench.data.graphs import MOLECULES
from gclbench.encoders.gin import GIN
from gclbench.errors import DamagedFile, UserError
from gclbench.runs.records import environment, read_record, write_record
from gclbench.runs.weights import load_encoder, write_weights
from tests.cli.driver import TINY, line_of


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    return Path(
        line_of(f"run method=graphcl {TINY}", f"out={tmp_path_factory.mktemp('out')}")["record"]
    )


def test_a_record_reads_back_whole(stored, tmp_path):
    write_record(read_record(stored), tmp_path / "copy.json")
    assert (tmp_path / "copy.json").read_bytes() == stored.read_bytes()


def test_a_machine_without_git_can_describe_its_environment(monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert environment.__wrapped__()["commit"] == "unknown"


@pytest.mark.parametrize("content", ["", "[]", '{"format": 1}', "\0\0"])
def test_a_damaged_record_is_named(content, tmp_path):
    (tmp_path / "bad.json").write_text(content)
    with pytest.raises(DamagedFile, match=r"bad\.json"):
        read_record(tmp_path / "bad.json")


def test_a_newer_format_is_refused_and_not_taken_for_damage(stored, tmp_path):
    (tmp_path / "new.json").write_text(json.dumps(json.loads(stored.read_text()) | {"format": 99}))
    with pytest.raises(UserError, match="newer") as raised:
        read_record(tmp_path / "new.json")
    assert not isinstance(raised.value, DamagedFile)


def test_a_checkpoint_reads_back_and_one_flipped_bit_is_noticed(tmp_path):
    gin, path = GIN(layers=2, width=8).attach(MOLECULES), tmp_path / "gin.safetensors"
    config = {"backbone": "G", "backbone.layers": 2, "backbone.width": 8}
    write_weights(path, gin, config, MOLECULES, {})
    torch.manual_seed(1)
    assert_close(load_encoder(path).state_dict(), gin.state_dict())
    content = bytearray(path.read_bytes())
    content[-9] ^= 1
    path.write_bytes(content)
    with pytest.raises(DamagedFile):
        load_encoder(path)


def test_the_code_hash_sees_code_and_not_prose(tmp_path):
    def hashed(source):
        (tmp_path / "m.py").write_text(source)
        return hash_sources([tmp_path / "m.py"])

    plain = hashed("def f(x):\n    return x + 1\n")
    assert hashed('"""Doc."""\n\ndef f( x ):  # why\n    "Doc."\n    return (x+1)\n') == plain
    assert hashed("def f(x):\n    return x + 2\n") != plain


def test_the_code_hash_is_the_one_that_python_3_11_to_3_14_gave():
    assert hash_source(b"""def f(a): return f"{a['b']:.2f}" """) == "b532cc5ff7ec7b42"
