"""The five cases behind the project, replayed on the example compiler."""

from tests.helpers import passblame

LANGUAGE_MODEL = "test/regressions/language_model.mlir"
SHARED_SCALE = "test/regressions/shared_scale.mlir"


def compare(quantc, head, *flags, base="pr-base"):
    return passblame("compare", "--repo", quantc, "--base", base, "--head", head, *flags)


def results(quantc, head, base="pr-base", status=0):
    run = compare(quantc, head, "--json", base=base)
    assert run.status == status, run.out
    return {result["reproducer"]: result for result in run.json["results"]}


def test_a_guard_only_masks_the_zero_dim(quantc):
    result = results(quantc, "pr/guard-zero-dim")[LANGUAGE_MODEL]

    assert result["verdict"] == "masked"
    [finding] = result["base"]["findings"]
    assert finding["pass"] == {"name": "split-groups", "position": 7}
    assert finding["changes"] == [
        {"pass": {"name": "unroll-fully-connected", "position": 11}, "count": 5}
    ]
    assert finding["after"][0]["trail"] == ["down_proj", "fc_decomposed", "rows_128"]
    assert "-> tensor<128x1024xf32>" in finding["before"][0]["text"]
    assert result["base"]["outcome"]["pass"] == {"name": "convert-fc-to-conv", "position": 13}
    assert compare(quantc, "pr/guard-zero-dim").first_line == (
        "Masked: the crash is gone, but split-groups (pass 7 of 15) still creates "
        "tensor<0x1024xf32>."
    )


def test_the_true_fix_is_a_fix(quantc):
    assert results(quantc, "pr/fix-zero-dim")[LANGUAGE_MODEL]["verdict"] == "fixed"


def test_the_zero_dim_coming_back_is_a_regression(quantc):
    result = results(quantc, "pr/speed-up-split", base="zero-dim-fixed", status=1)[LANGUAGE_MODEL]
    assert result["verdict"] == "regressed"


def test_forty_duplicates_go_and_a_later_failure_shows(quantc):
    result = results(quantc, "pr/unique-slice-locations")[SHARED_SCALE]

    assert result["verdict"] == "shifted"
    [finding] = result["base"]["findings"]
    assert (finding["pass"]["name"], finding["count"]) == ("unroll-group-quantize", 40)
    assert result["head"]["findings"] == []
    assert result["head"]["outcome"]["pass"] == {"name": "assign-engines", "position": 15}
    assert "go from 40 to 0" in compare(quantc, "pr/unique-slice-locations").first_line


def test_once_the_base_moves_only_the_new_test_shows_the_duplicates(quantc):
    found = results(quantc, "pr/unique-slice-locations-rebased", base="duplicates-hidden")

    assert found[SHARED_SCALE]["verdict"] == "unchanged"
    assert found["test/unroll-group-quantize-locations.mlir"]["verdict"] == "fixed"


def test_a_pass_no_longer_emits_invalid_ir(quantc):
    result = results(quantc, "pr/fix-unpack")["test/decompose-unpack-dynamic.mlir"]

    outcome = result["base"]["outcome"]
    assert (result["verdict"], outcome["kind"]) == ("fixed", "verifier")
    assert outcome["pass"] == {"name": "decompose-unpack", "position": 1}
    assert "incorrect number of dynamic sizes" in outcome["message"]


def test_a_stricter_verifier_is_intended_where_the_test_expects_it(quantc):
    found = results(quantc, "pr/strict-pack-verifier")

    parts = [result for name, result in found.items() if "pack-invalid" in name]
    rejected = [part for part in parts if part["verdict"] == "newly-rejected"]
    assert rejected and all(part["intended"] for part in rejected)
    assert rejected[0]["head"]["outcome"]["pass"] is None
    assert "clean" in [part["verdict"] for part in parts]


def test_the_same_rejection_is_worse_without_such_a_test(quantc):
    run = compare(
        quantc, "pr/strict-pack-verifier", "test/pack-invalid.mlir", "--", "--canonicalize"
    )
    assert run.status == 1
    assert run.first_line.startswith("Newly rejected: the head refuses the input")


def test_rank_zero_is_no_zero_dim(quantc):
    file = "test/fold-extract-rank-zero.mlir"
    result = results(quantc, "pr/fold-rank-zero")[file]

    assert result["verdict"] == "fixed"
    assert result["base"]["findings"] == []
    assert result["base"]["outcome"]["pass"]["name"] == "canonicalize"
    assert result["base"]["outcome"]["message"].startswith("Assertion `!position.empty()")
    asked = compare(quantc, "pr/fold-rank-zero", file, "--check", "rank-zero", "--json").json
    assert asked["results"][0]["base"]["findings"][0]["origin"] == "input"


def test_a_commit_of_docs_gives_the_same_binary(quantc):
    run = compare(quantc, "pr-base", base="pr-base~1")
    assert run.first_line.startswith("Identical binaries")


def test_a_build_that_fails_blames_nothing(quantc):
    run = compare(quantc, "pr-base~2")

    assert run.status == 2
    assert run.first_line == "Inconclusive: the head does not build, so nothing is blamed."
    assert "error:" in run.out
