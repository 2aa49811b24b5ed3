"""The manual's SQL and commands do what it says, and its links lead somewhere."""

import re

import pytest

from checks import attempt, eventually, on_embedded_only, on_kafka_only, wasmill
from manual import Guide, blocks
from rig.machine import ROOT
from rig.postgres import PASSWORD, READER
from rig.server import Refused

PAGES = [
    path.relative_to(ROOT)
    for pattern in ["*.md", "docs/*.md", "examples/*/*.md", "udfs/*/*.md"]
    for path in sorted(ROOT.glob(pattern))
]


def stream(name, columns, value_format="JSON"):
    options = f"KAFKA_TOPIC = '{name}', FORMAT = '{value_format}', PARTITIONS = 1"
    return f"CREATE STREAM {name} ({columns}) WITH ({options});"


ORDERS = "id INT KEY, total INT"
# What each page takes for granted.
GIVEN = {
    "README.md": "",
    "docs/cluster.md": stream("payments", "account STRING KEY, amount INT"),
    "docs/files.md": stream("sales", "sold DATE, price DOUBLE"),
    "docs/formats.md": "",
    "docs/schemas.md": f"{stream('orders', ORDERS, 'AVRO')} DROP STREAM orders;",
}


@pytest.mark.parametrize("page", GIVEN)
def test_a_page_s_sql_runs(page, tmp_path):
    (tmp_path / "sales.csv").write_text("sold,price\n2026-03-01,1.5\n")
    (tmp_path / "umsatz.csv").write_text("sold;price\n01.03.2026;1,5\n")
    statements = blocks(page, "sql")
    (tmp_path / "page.sql").write_text("\n".join([GIVEN[page], *statements]))

    done = attempt("run", tmp_path / "page.sql")

    assert statements
    assert done.returncode == 0, done.stderr


def test_the_sql_test_that_is_shown_passes(tmp_path):
    (tmp_path / "test.sql").write_text("\n".join(blocks("docs/testing.md", "sql")))

    assert wasmill("test", tmp_path / "test.sql").splitlines()[-1] == "1 passed, 0 failed"


def test_getting_started(tmp_path):
    page = "docs/getting-started.md"
    guide, (peaks, degrees) = Guide(page, tmp_path), blocks(page, "text")
    run, serve, load, register, call = guide.commands

    assert guide.run(run) == peaks
    with guide.serving(serve):
        guide.run(load)
        guide.run(register)
        eventually(lambda: guide.run(call), degrees)


def test_the_sharing_story(tmp_path):
    guide = Guide("docs/getting-started.md", tmp_path, {"TMPDIR": str(tmp_path)})
    story = "".join(blocks("examples/sharing/README.md", "sh"))
    commands = story.replace("target/release/wasmill", "wasmill")

    printed = guide.run(f"cd '{ROOT}'\n{commands}".removesuffix("\n") + " --format json")

    assert "refused\n" in printed
    assert printed.endswith((ROOT / "examples/sharing/expected.jsonl").read_text())


def test_the_commands_that_share_a_package(tmp_path):
    folders = {"WASMILL_HOME": str(tmp_path / "home"), "WASMILL_HUB": str(tmp_path / "hub")}
    guide = Guide("docs/sharing.md", tmp_path, folders)
    [commands] = guide.commands
    with_its_key = commands.replace("wasmill keygen fraud", "key=$(wasmill keygen fraud)")

    assert "fraud/rules 0.1.0" in guide.run(with_its_key.replace("ed25519:…", '"$key"'))


@on_kafka_only
def test_the_statements_about_time(server):
    closing_early, taking_over = blocks("docs/time.md", "sql")
    server.ksql(stream("readings", "sensor STRING, celsius DOUBLE") + stream("orders", ORDERS))

    server.ksql(closing_early)

    assert [table["name"] for table in server.ksql("SHOW TABLES;")[0]["tables"]] == ["ALERTS"]
    with pytest.raises(Refused, match="CSAS_LARGE_ORDERS_5"):
        # No ksqlDB has left its offsets here.
        server.ksql(taking_over)


@on_embedded_only
def test_the_connectors_that_are_shown(server, database, index):
    database.run("CREATE TABLE orders (id SERIAL); INSERT INTO orders VALUES (1), (2);")
    statements = "".join(blocks("docs/connectors.md", "sql"))
    for shown, real in {
        "jdbc:postgresql://localhost:5432/shop": f"{database.url}?password={PASSWORD}",
        "'reader'": f"'{READER}'",
        "http://localhost:9200": index.url,
    }.items():
        statements = statements.replace(shown, real)

    server.ksql(statements)

    eventually(lambda: index.count("jdbc_orders"), 2)


def test_the_functions_that_are_shown_compile(tmp_path):
    crate = tmp_path / "thermo"
    wasmill("new", crate)
    (crate / "src/lib.rs").write_text(blocks("docs/writing-functions.md", "rust")[0])

    listed = wasmill("build", crate)

    assert all(name in listed for name in ["FAHRENHEIT", "WORDS", "MEAN_SQUARE"])


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_links_lead_to_files_and_headings(page):
    def anchors(path):
        headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
        return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}

    prose = re.sub(r"```.*?```|`[^`\n]*`", "", (ROOT / page).read_text(), flags=re.S)
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = ROOT / (page.parent / file if file else page)
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"
