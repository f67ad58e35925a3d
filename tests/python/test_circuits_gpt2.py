"""Circuits in GPT-2 small, against values that PyTorch's hooks gave."""

import csv
import itertools

import pytest
from circuit_cases import assert_close, ends, expected, in_order, nodes_of

from clearhead import at, kl, logprob, prob_diff, replace

pytestmark = pytest.mark.models
CLEAN = "Then, Mary and John went to the store. John gave a drink to"
CORRUPT = "Then, Alice and Bob went to the store. Mark gave a drink to"
NAMES = {"answer": " Mary", "foil": " John"}
WAR = "The war lasted from the year 17{} to the year 17"
YEARS = [f"{year:02}" for year in range(100)]


def later_than(year):
    return prob_diff(YEARS[year + 1 :], YEARS[: year + 1])


@pytest.mark.parametrize(("letter", "metric"), [("q", 0.40900), ("k", 0.32727), ("v", 0.20602)])
@pytest.mark.parametrize("site", ["attn.hook_{}", "hook_{}_input"])
def test_a_name_movers_query_key_and_value(gpt2, site, letter, metric):
    swept = gpt2.patch(CLEAN, CORRUPT, **NAMES, site=site.format(letter), layer=9)
    found = swept.clean, swept.corrupt, swept.effects[0, 9]
    assert found == pytest.approx((3.05710, 0.34390, metric), abs=2e-4)


@pytest.mark.parametrize("site", ["attn.hook_q", "hook_q_input"])
def test_path_patching_into_the_name_movers_queries(gpt2, site):
    queries = [at(f"blocks.9.{site}", head=[6, 9]), at(f"blocks.10.{site}", head=0)]
    swept = gpt2.patch(CORRUPT, CLEAN, **NAMES, into=queries, layer=[7, 8])  # Corrupt into clean.
    changes = swept.effects - swept.corrupt
    found = changes[1, 10], changes[1, 6], changes[0, 9], changes[0, 3]
    assert found == pytest.approx((-0.40566, -0.16106, -0.15410, -0.07162), abs=2e-4)


def test_eap_scores(gpt2):
    wanted = {
        ("a8.h6", "a9.h9.q"): -0.02586,
        ("a9.h9", "logits"): -1.12014,
        ("m0", "a5.h5.q"): -0.01656,
        ("input", "m0"): 1.44376,
    }
    edges = gpt2.edges(CLEAN, CORRUPT, **NAMES, method="eap")
    assert len(edges) == 32491
    assert list(in_order(edges, wanted)) == pytest.approx(list(wanted.values()), rel=1e-4, abs=2e-5)


def test_greater_than_by_probability_and_by_kl(gpt2):
    clean, corrupt = WAR.format("32"), WAR.format("01")
    swept = gpt2.patch(clean, corrupt, metric=later_than(32), site="mlp", layer=9)
    assert swept.clean == pytest.approx(0.9565, abs=1e-4)
    hook = "blocks.9.hook_mlp_out"
    edit = replace(hook, gpt2.run(clean, keep=hook)[hook])
    patched = gpt2.gradients(corrupt, hook, metric=later_than(32), edits=edit)
    assert patched.metric == pytest.approx(0.3825, abs=1e-4)
    assert gpt2.patch(clean, corrupt, metric=kl(), layer=11).corrupt == pytest.approx(
        1.40316, abs=1e-4
    )


def test_an_answer_of_two_tokens(gpt2):
    prompt, metric = "The Statue of Liberty is in", logprob(" New York")
    assert gpt2.gradients(prompt, "hook_embed", metric=metric).metric == pytest.approx(
        -4.25313, abs=1e-4
    )
    swept = gpt2.patch(prompt, metric=metric, ablate="zero", layer=11)
    assert swept.clean == pytest.approx(-4.25313, abs=1e-4)


def test_a_slice_of_greater_than(gpt2, public_data):
    wanted = expected("greater-than")
    with open(public_data / "circuits/greater_than.csv") as file:
        rows = list(itertools.islice(csv.DictReader(file), len(wanted["kept"])))
    clean, corrupt = ([row[column] for row in rows] for column in ("clean", "corrupted"))
    metrics = [later_than(int(row["label"])) for row in rows]
    found = gpt2.circuit(clean, corrupt, metric=metrics, edges=200, sizes=[32491, 0])
    assert set(ends(found.edges)) == set(wanted["edges"])
    assert set(found.nodes) == nodes_of(wanted["edges"])
    assert_close(in_order(found.edges, wanted["edges"]), wanted["scores"])
    means = [wanted[name].mean() for name in ("corrupt", "kept", "clean")]
    assert [found.corrupt, found.kept, found.clean] == pytest.approx(means, abs=1e-4)
    assert [point.kept for point in found.curve] == pytest.approx(means, abs=1e-4)
