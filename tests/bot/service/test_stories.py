"""The stories, with a real compiler built in the sandbox."""

import pytest

from tests.bot.service.stories import duplicate_locations, say, zero_sized_dimension
from tests.helpers import git


@pytest.mark.long
def test_the_stories_take_one_comment_each(new_fleet, quantc):
    fleet = new_fleet(PASSBLAME_LEASE_SECONDS=20).start("")
    repository = fleet.github.create_repository(quantc, main="pr-base")

    masked, cause = (reply for _, reply in zero_sized_dimension(repository))
    assert masked.startswith("**Masked:** the crash is gone, but `split-groups` (pass 7 of 15)")
    culprit = git(quantc, "rev-parse", "zero-dim-introduced")[:10]
    assert cause.startswith(f"**Cause:** `{culprit}` introduces the zero-sized dimension")

    refusal, first, second, hidden = (reply for _, reply in duplicate_locations(repository))
    assert "comes from a fork" in refusal
    assert "from 40 to 0" in first.partition("\n")[0] and "`assign-engines`" in first
    assert "`test/regressions/shared_scale.mlir` was shifted, and is now unchanged" in second
    assert "no longer reproduces on the base" in second
    assert "| `test/unroll-group-quantize-locations.mlir`<br>**Fixed**" in second
    assert second.startswith(
        "**A fix of a latent bug:** `test/unroll-group-quantize-locations.mlir`"
    )
    assert "`(anonymous namespace)::UnrollDequantizeGroups`" in first
    assert "/lib/UnrollGroupQuantize.cpp#L" in first
    culprit = git(quantc, "rev-parse", "duplicates-hidden")[:10]
    assert hidden.startswith(f"**Gone:** `{culprit}` removes the duplicate locations")

    repository.push("pr-base")
    stricter = say(repository.open_pull("pr/strict-pack-verifier"), "/passblame compare")
    assert stricter.startswith("**Newly rejected, as intended:**")
    assert "| `test/pack-invalid.mlir` | **red → green**" in stricter
