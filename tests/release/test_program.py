"""The program does all that each release's did, and opens what that stored."""

import program_probe
import pytest
import records
import server_probe
from workspace import workspace

PROBES = [program_probe.flags, program_probe.commands, program_probe.stored, server_probe.requests]


@pytest.mark.parametrize("probe", PROBES)
@pytest.mark.parametrize("release", records.RELEASES, ids=lambda path: path.name)
def test_the_program_has_lost_nothing(release, probe, build):
    with workspace(release):
        records.check(release / f"{probe.__name__}.jsonl", probe(build / "clearhead"))


def test_a_release_is_recorded():
    assert records.RELEASES


@pytest.mark.parametrize(
    ("now", "lost"),
    [
        ({"id": 5, "p": [0.5001], "new": 1}, []),
        ({"p": [0.5]}, ["x > id is gone"]),
        ({"id": "5", "p": [0.5]}, ["x > id was 5, and is now '5'"]),
        ({"id": 5.0, "p": [0.5]}, ["x > id was 5, and is now 5.0"]),
        ({"id": 5, "p": [0.51]}, ["x > p[0] was 0.5, and is now 0.51"]),
        ({"id": 5, "p": []}, ["x > p was [0.5], and is now []"]),
        ({"failure": "why"}, ["x now fails: why"]),
    ],
)
def test_additions_pass_and_losses_are_named(now, lost):
    assert list(records.losses({"id": 5, "p": [0.5]}, now, "x")) == lost
