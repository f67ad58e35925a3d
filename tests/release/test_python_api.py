"""The Python package does all that each release's did, and opens what that stored."""

import package_probe
import pytest
import records
from safetensors.numpy import load_file
from workspace import workspace

import clearhead

PROBES = [package_probe.signatures, package_probe.calls, package_probe.families]
each_release = pytest.mark.parametrize("release", records.RELEASES, ids=lambda path: path.name)


@pytest.mark.parametrize("probe", PROBES)
@each_release
def test_the_package_has_lost_nothing(release, probe):
    with workspace(release):
        records.check(release / f"{probe.__name__}.jsonl", probe())


@pytest.mark.parametrize("name", ["run", "batch", "pairs"])
@each_release
def test_a_saved_run_opens_with_every_number(release, name):
    path = release / f"stored/{name}.safetensors"
    runs = clearhead.load_runs(path)
    opened = {
        f"{i}/{hook}" if len(runs) > 1 else hook: array.tolist()
        for i, run in enumerate(runs)
        for hook, array in (run.kept | {"logits": run.logits}).items()
        if array is not None
    }
    assert opened == {key: array.tolist() for key, array in load_file(path).items()}
