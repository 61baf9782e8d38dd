import re
from decimal import Decimal
from pathlib import Path

import pytest
from onnx_models import save

from tanhbound import InputError, build, limits, load_network
from tanhbound.construction import builder, stacked

PAGE = (Path(__file__).parents[2] / "docs/manual" / "limits.md").read_text(encoding="utf-8")
FIGURES = {Decimal(text.replace(",", "")) for text in re.findall(r"\d+(?:,\d{3})*(?:\.\d+)?(?:e-?\d+)?", PAGE)}


@pytest.mark.parametrize("name", [name for name in vars(limits) if name.isupper()])
def test_the_manual_gives_every_limit(name):
    value = getattr(limits, name)
    assert (Decimal(f"1e{value}") if name.endswith("EXPONENT") else value) in FIGURES


def test_a_checkpoint_is_read_down_to_the_limit_of_nesting(tmp_path):
    torch = pytest.importorskip("torch")
    saved = torch.nn.Sequential(torch.nn.Linear(1, 3), torch.nn.Tanh(), torch.nn.Linear(3, 1)).state_dict()
    for _ in range(limits.CHECKPOINT_NESTING - 1):
        saved = {"inner": saved}
    torch.save(saved, tmp_path / "within.pt")
    torch.save({"inner": saved}, tmp_path / "past.pt")
    assert load_network(tmp_path / "within.pt", activation="tanh").inputs == 1
    with pytest.raises(InputError, match=f"limit of {limits.CHECKPOINT_NESTING} levels"):
        load_network(tmp_path / "past.pt", activation="tanh")


def test_the_values_of_one_sample_are_counted_over_all_steps(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "SAMPLE_ENTRIES", 1_000)
    body = "a = MatMul(x, w) b = Sin(a) c = Sin(b) y = MatMul(c, v)"
    assert load_network(save(tmp_path, body, w=(3, 100), v=(100, 1))).inputs == 3
    with pytest.raises(InputError, match="for a sample, past the limit of 1,000"):
        load_network(save(tmp_path, body, w=(3, 400), v=(400, 1)))


@pytest.mark.parametrize("formula", ["exp(x)*cos(5x)", "1e50+sin(x*y)", "1e50*x+sin(x*y)"])
def test_the_early_estimate_of_stacked_bits_is_below_the_true_count(monkeypatch, formula):
    counts = []

    def last_check(weights, bits):
        counts.append(weights * bits)
        raise InputError("counted")

    monkeypatch.setattr(builder, "check_total_bits", lambda weights, bits: counts.append(weights * bits))
    monkeypatch.setattr(stacked, "check_total_bits", last_check)
    with pytest.raises(InputError, match="counted"):
        build(f=formula, eps="1e-9", method="stacked")
    early, true = counts
    assert 0 < early < true
