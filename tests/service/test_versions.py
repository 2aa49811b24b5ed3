"""What a server tells of the versions that each query runs, after an upgrade and a rollback."""

import hashlib
import re

import pytest

from checks import eventually_holds, wasmill
from deployment import Deployment
from rig.server import Server
from service import explain

SCRIPT = """
CREATE FUNCTION ip_risk LANGUAGE WASM FROM 'ip_risk.wasm';
CREATE RESOURCE ranges FROM 'ranges.csv';
CREATE FUNCTION scaled(risk DOUBLE) RETURNS DOUBLE RETURN risk * 10;
CREATE STREAM logins (ip STRING)
  WITH (KAFKA_TOPIC = 'logins', VALUE_FORMAT = 'JSON', PARTITIONS = 1);
CREATE STREAM risks AS SELECT SCALED(IP_RISK(ip, 'ranges')) AS risk FROM logins;
CREATE STREAM others AS SELECT ABS(SCALED(IP_RISK(ip, 'ranges'))) AS risk FROM logins;
"""
NAMES = {"IP_RISK", "RANGES", "SCALED"}


class Release:
    """Writes the files of one version of the script, which differs from the others in each."""

    def __init__(self, folder, module, number):
        self.script = SCRIPT.replace("* 10", f"* {10**number}")
        files = {
            "ip_risk.wasm": module.read_bytes().replace(b"is in none", b"is in no %d" % number),
            "ranges.csv": f"first,last,risk\n10.0.0.0,10.0.0.9,{number}\n".encode(),
        }
        for name, content in files.items():
            (folder / name).write_bytes(content)
        self.module, self.resource = (
            f"sha256:{hashlib.sha256(content).hexdigest()}" for content in files.values()
        )


@pytest.fixture
def server(tmp_path):
    with Server(tmp_path / "server", None) as server:
        yield server


@pytest.fixture
def deploy(server, tmp_path):
    return Deployment(server, tmp_path)


@pytest.fixture
def releases(server, deploy, ip_risk_module, tmp_path):
    """Two that were applied in turn, after which RISKS was rolled back to the first."""
    first = Release(tmp_path, ip_risk_module, 1)
    deploy(first.script)
    second = Release(tmp_path, ip_risk_module, 2)
    assert deploy(second.script)[:-1] == [
        "~ update function IP_RISK",
        "~ update resource RANGES",
        "~ update function SCALED",
        "~ update stream RISKS",
        "~ update stream OTHERS",
    ]
    server.ksql("ALTER QUERY risks ROLLBACK FUNCTIONS;")
    return first, second


def test_the_api_gives_the_versions_that_each_query_runs(server, releases):
    server.kill()
    server.start()
    server.insert("logins", [{"ip": "10.0.0.1"}])
    eventually_holds(server, "SELECT risk FROM risks;", [[10]])
    eventually_holds(server, "SELECT risk FROM others;", [[200]])

    shown, extended, resources, *functions = server.ksql("""
        SHOW QUERIES; SHOW QUERIES EXTENDED; SHOW RESOURCES;
        DESCRIBE FUNCTION ip_risk; DESCRIBE FUNCTION scaled;
    """)
    users = [it for each in [*resources["resources"], *functions] for it in each["queryVersions"]]
    bodies = set()
    for name, release in zip(["risks", "others"], releases, strict=True):
        query = explain(server, name)
        versions = {it["name"]: it for it in query["versions"]}
        assert versions.keys() == NAMES
        assert versions["IP_RISK"]["digest"] == release.module
        assert versions["RANGES"]["digest"] == release.resource
        assert {it["current"] for it in versions.values()} == {name == "others"}
        bodies.add(versions["SCALED"]["digest"])

        for listed in [shown["queries"], extended["queryDescriptions"]]:
            assert [it["versions"] for it in listed if it["id"] == query["id"]] == [
                query["versions"]
            ]
        own = {it["name"]: it for it in users if it["query"] == query["id"]}
        assert own == {name: it | {"query": query["id"]} for name, it in versions.items()}
    assert len(bodies) == 2


def test_the_shell_marks_a_version_that_is_not_the_catalogs(server, releases, tmp_path):
    def show(statement):
        (tmp_path / "show.sql").write_text(statement)
        return wasmill("shell", server.url, "--file", tmp_path / "show.sql")

    (old, new), (risks, others) = (
        releases,
        (explain(server, it)["id"] for it in ["risks", "others"]),
    )
    for statement in ["EXPLAIN risks;", "SHOW QUERIES EXTENDED;"]:
        shown = show(statement)
        assert f"{old.module[:19]} (not the catalog's)" in shown
        assert f"resource RANGES: {old.resource[:19]} (not the catalog's)" in shown
    shown = show("EXPLAIN others;")
    assert new.module[:19] in shown
    assert "not the catalog's" not in shown

    listings = {"DESCRIBE FUNCTION ip_risk;": old.module, "SHOW RESOURCES;": old.resource}
    for statement, digest in listings.items():
        shown = show(statement)
        assert re.search(rf"{risks} \(has [^)]*{digest[:19]}\)", shown)
        assert others in shown
        assert f"{others} (has" not in shown


def test_apply_says_when_it_would_undo_a_rollback(server, deploy, releases, ip_risk_module):
    assert deploy.attempt("--dry-run").stdout.splitlines() == [
        "~ update stream RISKS",
        "    this undoes a rollback: the query gets the script's version of "
        "IP_RISK, SCALED, resource RANGES again",
        "    it keeps its state and its position",
        "Would make 1 change.",
    ]
    assert not any(it["current"] for it in explain(server, "risks")["versions"])

    deploy(releases[1].script)
    assert all(it["current"] for it in explain(server, "risks")["versions"])

    # The next upgrade is an ordinary one.
    deploy.file.write_text(Release(deploy.file.parent, ip_risk_module, 3).script)
    plan = deploy.attempt("--dry-run").stdout
    assert "~ update stream RISKS" in plan
    assert "rollback" not in plan
