"""Where resources and modules are kept, and when they are let go of."""

import hashlib
import json
import shutil
from ipaddress import IPv4Address

import pytest

from checks import eventually, eventually_holds, register, wasmill
from rig.server import EARLIEST, Refused, Server
from service import bystander, outcome

LOGINS = """
CREATE STREAM logins (id INT KEY, ip STRING)
  WITH (KAFKA_TOPIC = 'logins', VALUE_FORMAT = 'JSON', PARTITIONS = 1);
CREATE STREAM risks AS SELECT id, IP_RISK(ip, 'ranges') AS risk FROM logins;
"""
RISKS = "SELECT id, risk FROM risks;"


def ranges(file, count, risk):
    """Writes ranges of 256 addresses from 10.0.0.0. Only the last has a risk."""
    starts = [IPv4Address("10.0.0.0") + 256 * n for n in range(count)]
    lines = [f"{first},{first + 255},{risk if first == starts[-1] else 0}\n" for first in starts]
    file.write_text("first,last,risk\n" + "".join(lines))
    return file


def log_in(server, number, file):
    """Inserts a login from the last of a file's ranges."""
    address = file.read_text().splitlines()[-1].split(",")[0]
    server.insert("logins", [{"id": number, "ip": address}])


def create(server, name, file):
    server.ksql(f"CREATE OR REPLACE RESOURCE {name} FROM '{server.upload(file, 'resources')}';")


def digest(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def digests(*files):
    return sorted(digest(file.read_bytes()) for file in files)


def on_disk(server):
    try:
        return digests(*server.data_dir.glob("*/files/*"))
    except FileNotFoundError:
        return on_disk(server)


def file_topics(service):
    return [name for name in service.topics() if name.startswith(f"_wasmill-{service.id}file_")]


def in_kafka(service):
    pieces = (service.broker.read(topic) for topic in file_topics(service))
    return sorted(digest(b"".join(piece.value() for piece in each)) for each in pieces)


def restart_empty(server):
    server.kill()
    shutil.rmtree(server.data_dir)
    server.start()


# A file stays for 30 seconds after its upload. This server's pass while the other tests run.
@pytest.fixture(scope="module", autouse=True)
def embedded(tmp_path_factory, ip_risk_module, rules_module):
    """A server that uses `kept`, has dropped other files, and has never named `unnamed`."""
    folder = tmp_path_factory.mktemp("embedded")
    with Server(folder / "server", None) as server:
        server.kept, server.unnamed = ranges(folder / "a", 1, 0.5), ranges(folder / "b", 2, 0.5)
        server.upload(server.unnamed, "resources")
        register(server, "ip_risk", ip_risk_module)
        register(server, "silence", rules_module)
        create(server, "ranges", ranges(folder / "replaced", 3, 0.5))
        create(server, "ranges", server.kept)
        server.ksql(f"{LOGINS} DROP FUNCTION silence;", EARLIEST)
        assert len(on_disk(server)) == 5
        yield server


def test_a_cluster_shares_files_for_as_long_as_it_can_use_them(
    service, ip_risk_module, rules_module, tmp_path
):
    large, small = ranges(tmp_path / "large", 170_000, 0.5), ranges(tmp_path / "small", 1, 0.25)
    spare = ranges(tmp_path / "spare", 2, 1)
    assert large.stat().st_size > 4 << 20
    servers = first, second = service.add(), service.add()
    register(first, "ip_risk", ip_risk_module)
    register(first, "silence", rules_module)
    create(first, "ranges", large)
    create(second, "spare", spare)
    # Its module and its resource were uploaded to the other server.
    second.ksql(LOGINS, EARLIEST)
    assert in_kafka(service) == digests(ip_risk_module, rules_module, large, spare)
    with pytest.raises(Refused, match="wasmill's own"):
        first.pull(f"PRINT '{file_topics(service)[0]}' FROM BEGINNING LIMIT 1;")
    log_in(first, 1, large)
    eventually_holds(first, RISKS, [[1, 0.5]])

    # The one that takes the query over has nothing but what Kafka holds.
    heir = bystander(servers, "risks")
    [host] = set(servers) - {heir}
    host.kill()
    restart_empty(heir)
    log_in(heir, 2, large)
    eventually_holds(heir, RISKS, [[1, 0.5], [2, 0.5]])
    host.start()

    create(first, "ranges", small)
    second.ksql("ALTER QUERY risks UPGRADE FUNCTIONS; DROP RESOURCE spare; DROP FUNCTION silence;")
    assert "in use by CSAS_RISKS" in outcome(first, "DROP RESOURCE ranges;")
    log_in(first, 3, small)
    eventually_holds(first, RISKS, [[1, 0.5], [2, 0.5], [3, 0.25]])

    # A rollback still needs the large one.
    eventually(lambda: len(file_topics(service)), 3)
    assert in_kafka(service) == digests(ip_risk_module, large, small)
    for server in servers:
        eventually(lambda it=server: set(on_disk(it)) & set(digests(rules_module, spare)), set())
    assert outcome(first, f"CREATE RESOURCE spare FROM '{digest(spare.read_bytes())}';")

    # The journal that a new server reads has statements whose files are gone.
    second.kill()
    restart_empty(first)
    first.ksql("ALTER QUERY risks ROLLBACK FUNCTIONS;")
    log_in(first, 4, large)
    eventually_holds(first, RISKS, [[1, 0.5], [2, 0.5], [3, 0.25], [4, 0.5]])

    first.ksql("DROP STREAM risks; DROP FUNCTION ip_risk;")
    eventually(lambda: len(file_topics(service)), 1)
    # A server that was away catches up. Each has a copy of what is left only if it has needed one.
    second.start()
    eventually(lambda: {*on_disk(first), *on_disk(second)} - set(digests(small)), set())
    # A file that has gone can be uploaded anew.
    create(second, "spare", spare)
    assert in_kafka(service) == digests(small, spare)


def test_an_embedded_server_keeps_only_what_it_can_use(embedded, ip_risk_module):
    # A statement may yet name an upload, so that stays for a day.
    expected = digests(ip_risk_module, embedded.kept, embedded.unnamed)
    eventually(lambda: on_disk(embedded), expected)

    embedded.kill()
    embedded.start()

    log_in(embedded, 1, embedded.kept)
    eventually_holds(embedded, RISKS, [[1, 0.5]])
    assert on_disk(embedded) == expected


def test_a_capture_has_the_versions_that_its_query_runs(ip_risk_module, tmp_path):
    with Server(tmp_path / "server", None) as server:
        register(server, "ip_risk", ip_risk_module)
        create(server, "ranges", file := ranges(tmp_path / "old", 1, 0.5))
        server.ksql("""
            CREATE FUNCTION percent(part DOUBLE) RETURNS DOUBLE RETURN part * 100;
            CREATE FUNCTION label(part DOUBLE) RETURNS STRING LANGUAGE JAVASCRIPT
              AS $$ return `${part}%`; $$;
        """)
        server.ksql(
            LOGINS.replace("IP_RISK(ip, 'ranges')", "LABEL(PERCENT(IP_RISK(ip, 'ranges')))")
        )
        create(server, "ranges", ranges(tmp_path / "new", 1, 0.25))
        server.ksql("CREATE OR REPLACE FUNCTION percent(part DOUBLE) RETURNS DOUBLE RETURN part;")
        log_in(server, 1, file)
        eventually_holds(server, RISKS, [[1, "50%"]])
        (tmp_path / "capture.json").write_text(wasmill("capture", "risks", server.url))

    [record] = json.loads(wasmill("replay", tmp_path / "capture.json"))["records"]["RISKS"]
    assert record["value"] == {"RISK": "50%"}


ASK = "SELECT IP_RISK('10.0.0.1', 'ranges');"


def test_an_upload_repairs_a_damaged_copy(ip_risk_module, tmp_path):
    with Server(tmp_path / "server", None) as server:
        file = ranges(tmp_path / "ranges.csv", 1, 0.5)
        create(server, "ranges", file)
        [copy] = server.data_dir.glob("*/files/*")
        register(server, "ip_risk", ip_risk_module)
        for damage in (lambda: copy.write_text("x"), copy.unlink):
            damage()
            with pytest.raises(Refused):
                server.pull(ASK)
            server.upload(file, "resources")
            assert server.pull(ASK) == [[0.5]]


def test_an_upload_repairs_a_lost_topic(service, ip_risk_module, tmp_path):
    server, file = service.add(), ranges(tmp_path / "ranges.csv", 1, 0.5)
    create(server, "ranges", file)
    [topic] = file_topics(service)
    service.delete(topic)
    eventually(lambda: file_topics(service), [])

    server.upload(file, "resources")
    register(server, "ip_risk", ip_risk_module)
    restart_empty(server)
    assert server.pull(ASK) == [[0.5]]
