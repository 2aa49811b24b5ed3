"""What a server does with installed packages: names, trust, and signed code only."""

import json

import pytest

from checks import eventually_holds, wasmill
from deployment import Deployment
from rig.server import Refused, Server
from service import explain
from teams import PACKAGE

pytestmark = pytest.mark.parametrize("hub", ["folder"], indirect=True)

NOTHING = "Nothing to change."
READINGS = """
    CREATE STREAM readings (pump STRING KEY, celsius DOUBLE)
      WITH (KAFKA_TOPIC = 'readings', VALUE_FORMAT = 'JSON', PARTITIONS = 1);
"""


def alarms(table, function):
    return f"""
        CREATE TABLE {table} AS
          SELECT pump, {function}(celsius, 80, 75) AS is_on FROM readings GROUP BY pump;
    """


def message(server, statement):
    [answer] = server.ksql(statement)
    return answer["commandStatus"]["message"]


def installed(server):
    [answer] = server.ksql("SHOW PACKAGES;")
    return {package["name"]: package for package in answer["packages"]}


@pytest.fixture
def server(authors, release, tmp_path):
    authors("publish", release("0.1.0"))
    with Server(tmp_path / "server", None, {"wasmill.functions.signed.only": "true"}) as server:
        server.ksql(f"TRUST TEAM 'wasmill' KEY '{authors.key}'; INSTALL PACKAGE '{PACKAGE}';")
        server.ksql(READINGS + alarms("alarms", "HYSTERESIS"))
        yield server


def test_a_second_package_takes_no_name_from_the_first(server, plant, release):
    key = plant("keygen", "factory")
    changes = {f'"{PACKAGE}"': '"factory/oddness"', '"Z_SCORE"': '"INITCAP"'}
    plant("publish", release("0.1.0", changes))
    server.ksql(f"TRUST TEAM 'factory' KEY '{key}';")
    warning = message(server, "INSTALL PACKAGE 'factory/oddness';")
    assert "ODDNESS.HYSTERESIS" in warning
    assert "ODDNESS.INITCAP" in warning

    with pytest.raises(Refused, match=r"ANOMALY\.HYSTERESIS or ODDNESS\.HYSTERESIS"):
        server.ksql(alarms("others", "HYSTERESIS"))
    server.ksql(alarms("others", "oddness.hysteresis"))
    server.ksql("ALTER QUERY alarms UPGRADE FUNCTIONS;")
    server.kill()
    server.start()

    server.insert("READINGS", [{"PUMP": "west", "CELSIUS": 81.0}])
    eventually_holds(server, "SELECT INITCAP(pump), is_on FROM alarms;", [["West", True]])
    eventually_holds(server, "SELECT * FROM others;", [["west", True]])
    [first], [second] = (
        installed(server)[name]["queries"] for name in [PACKAGE, "factory/oddness"]
    )
    assert "ALARMS" in first
    assert "OTHERS" in second

    server.ksql("DROP TABLE others; DROP PACKAGE 'factory/oddness';")
    server.ksql(alarms("third", "HYSTERESIS"))


def test_a_package_in_use_stays(server):
    with pytest.raises(Refused, match="in use by CTAS_ALARMS"):
        server.ksql(f"DROP PACKAGE '{PACKAGE}';")
    with pytest.raises(Refused, match=f"belongs to package {PACKAGE}"):
        server.ksql("DROP FUNCTION z_score;")
    assert "already installed" in message(server, f"INSTALL PACKAGE '{PACKAGE}@^0.1';")
    with pytest.raises(Refused, match="UPGRADE PACKAGE"):
        server.ksql(f"INSTALL PACKAGE '{PACKAGE}' WITH (MEMORY = '8MiB');")

    server.ksql(f"DROP TABLE alarms; DROP PACKAGE '{PACKAGE}';")
    assert installed(server) == {}
    with pytest.raises(Refused, match="no function HYSTERESIS"):
        server.ksql(alarms("alarms", "HYSTERESIS"))


def test_withdrawn_trust_lists_what_it_touches(server, authors, release):
    affected = message(server, "UNTRUST TEAM 'wasmill';")
    assert f"{PACKAGE} 0.1.0" in affected
    assert "CTAS_ALARMS" in affected

    server.kill()
    server.start()
    assert installed(server)[PACKAGE]["trusted"] is False
    authors("publish", release("0.1.1"))
    with pytest.raises(Refused, match="TRUST TEAM 'wasmill'"):
        server.ksql(f"UPGRADE PACKAGE '{PACKAGE}';")


def test_signed_only_refuses_every_other_way_in(server, release):
    with pytest.raises(Refused, match="only signed packages"):
        server.upload(release("0.1.1"))
    digest = installed(server)[PACKAGE]["digest"]
    with pytest.raises(Refused, match="only signed packages"):
        server.ksql(f"CREATE FUNCTION mine LANGUAGE WASM FROM '{digest}' EXPORT 'Z_SCORE';")
    with pytest.raises(Refused, match="signed"):
        server.ksql("CREATE FUNCTION one() RETURNS INT LANGUAGE JAVASCRIPT AS $$ return 1; $$;")


def test_a_capture_replays_without_the_hub(server, hub, tmp_path):
    server.insert("READINGS", [{"PUMP": "west", "CELSIUS": 81.0}])
    hub.go_down()
    (tmp_path / "capture.json").write_text(wasmill("capture", "alarms", server.url))

    [record] = json.loads(wasmill("replay", tmp_path / "capture.json"))["records"]["ALARMS"]
    assert record["value"] == {"IS_ON": True}


def test_an_upgrade_never_moves_a_query_to_another_package(server, authors, release):
    authors("publish", release("1.0.0", {'"HYSTERESIS"': '"HYSTERETIC"'}))
    authors("publish", release("0.1.0", {f'"{PACKAGE}"': '"wasmill/oddness"'}))
    server.ksql(f"UPGRADE PACKAGE '{PACKAGE}'; INSTALL PACKAGE 'wasmill/oddness';")
    with pytest.raises(Refused, match=r"calls ANOMALY\.HYSTERESIS, which the installed version"):
        server.ksql("ALTER QUERY alarms UPGRADE FUNCTIONS;")


def test_a_yank_neither_downgrades_nor_breaks_a_script(server, hub, authors, release):
    authors("publish", release("0.1.1"))
    server.ksql(f"UPGRADE PACKAGE '{PACKAGE}';")
    authors("yank", f"{PACKAGE}@0.1.1")
    assert "stays at 0.1.1" in message(server, f"UPGRADE PACKAGE '{PACKAGE}';")
    hub.go_down()
    assert "already installed" in message(server, f"INSTALL PACKAGE '{PACKAGE}@0.1.1';")


def test_apply_changes_a_package_only_when_the_script_does(server, authors, release, tmp_path):
    deploy = Deployment(server, tmp_path)
    script = f"TRUST TEAM 'wasmill' KEY '{authors.key}'; INSTALL PACKAGE '{PACKAGE}@^0.1';"
    script += READINGS + alarms("alarms", "HYSTERESIS")
    authors("publish", release("0.1.1"))
    authors("publish", release("0.2.0"))
    assert deploy(script) == [f"! package {PACKAGE} 0.1.0 has an update to 0.2.0", NOTHING]
    assert "schema.sql:1:" in deploy.refused(script.replace("^0.1", "^0.3"))

    upgraded = deploy(script.replace("^0.1", "^0.2"))
    assert upgraded[:-1] == [f"~ update package {PACKAGE}", "~ update table ALARMS"]
    assert installed(server)[PACKAGE]["version"] == "0.2.0"

    assert deploy(READINGS, "--prune")[-1] == "Made 3 changes."
    assert deploy(script)[-1] == "Made 3 changes."
    assert installed(server)[PACKAGE]["version"] == "0.1.1"


def shown_package(server, tmp_path):
    (tmp_path / "show.sql").write_text("SHOW PACKAGES;")
    return json.loads(wasmill("shell", server.url, "--file", tmp_path / "show.sql"))


def test_a_yank_and_an_update_are_told_of(server, hub, authors, release, tmp_path):
    deploy = Deployment(server, tmp_path)
    script = f"TRUST TEAM 'wasmill' KEY '{authors.key}'; INSTALL PACKAGE '{PACKAGE}';"
    script += READINGS + alarms("alarms", "HYSTERESIS")
    yank, update = (f"! package {PACKAGE} 0.1.0 has {it}" for it in ["been yanked", "an update"])

    def check(yanked, later, status, *warnings):
        package = installed(server)[PACKAGE]
        assert (package["yanked"], package["update"]) == (yanked, later)
        assert shown_package(server, tmp_path)["STATUS"] == status
        assert deploy(script) == [*warnings, NOTHING]

    check(False, None, "up to date")
    authors("publish", release("0.1.1"))
    check(False, "0.1.1", "update to 0.1.1", f"{update} to 0.1.1")
    authors("yank", f"{PACKAGE}@0.1.0")
    check(True, "0.1.1", "yanked, update to 0.1.1", yank, f"{update} to 0.1.1")
    authors("yank", f"{PACKAGE}@0.1.1")
    check(True, None, "yanked", yank)
    hub.go_down()
    check(None, None, "unknown")


def test_a_query_is_listed_with_the_release_that_it_runs(server, authors, release, tmp_path):
    def releases():
        [listed] = installed(server)[PACKAGE]["queryVersions"]
        [explained] = explain(server, "alarms")["versions"]
        [described] = server.ksql("DESCRIBE FUNCTION hysteresis;")[0]["queryVersions"]
        return {(it["version"], it["current"]) for it in [listed, explained, described]}

    authors("publish", release("0.1.1"))
    server.ksql(f"UPGRADE PACKAGE '{PACKAGE}';")
    assert releases() == {("0.1.0", False)}
    server.ksql("ALTER QUERY alarms UPGRADE FUNCTIONS;")
    assert releases() == {("0.1.1", True)}
    assert "(has" not in shown_package(server, tmp_path)["QUERIES"]
    server.ksql("ALTER QUERY alarms ROLLBACK FUNCTIONS;")
    assert releases() == {("0.1.0", False)}
    assert f"(has {PACKAGE} 0.1.0, " in shown_package(server, tmp_path)["QUERIES"]
