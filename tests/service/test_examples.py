"""What a newcomer runs first: the examples, and a function crate fresh from `wasmill new`."""

import json
import shutil

import pytest

from checks import wasmill
from rig.machine import ROOT


def rows(lines):
    """Parses JSON Lines, keeping the order of each row's columns."""
    return [list(json.loads(line).items()) for line in lines.splitlines()]


@pytest.mark.parametrize(
    ("name", "script", "modules"),
    [
        ("sensors", "sensors.sql", ["rule"]),
        ("anomalies", "anomalies.sql", ["anomaly"]),
        ("fraud", "demo.sql", ["rules", "ip_risk"]),
        ("riders", "riders.sql", []),
        ("commissions", "commissions.sql", []),
    ],
)
def test_example_prints_what_it_promises(name, script, modules, tmp_path, request):
    example = shutil.copytree(ROOT / "examples" / name, tmp_path / name)
    for module in modules:
        shutil.copy(request.getfixturevalue(f"{module}_module"), example / f"{module}.wasm")

    printed = wasmill("run", example / script, "--format", "json")

    assert rows(printed) == rows((example / "expected.jsonl").read_text())


def test_new_crate_builds_and_its_sql_test_passes(tmp_path):
    crate = tmp_path / "my-functions"
    wasmill("new", crate)
    [script] = crate.rglob("*.sql")

    wasmill("build", crate)

    assert wasmill("test", script).splitlines()[-1] == "1 passed, 0 failed"
