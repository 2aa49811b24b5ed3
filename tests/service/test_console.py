"""Each page of the console, in Chromium, as a person would use it."""

import json
import re
from urllib.parse import urlencode

import httpx
import pytest
from playwright.sync_api import expect

from api import add_login
from checks import eventually, register, wasmill
from rig.browser import chromium
from rig.machine import ROOT
from rig.server import Server
from teams import PACKAGE, Team

PATIENCE_MS = 60_000
SENSORS = (ROOT / "examples/sensors/sensors.sql").read_text().split("-- The rule")[0]
PASSWORD = "pässword: hunter2"
NOON = 1_748_779_200_000

# Markup, and every way out of SQL's quotes and comments.
HOSTILE = "<img src=x onerror=alert(1)><b id=pwned>'); DROP STREAM `x`; -- \" */ ${y} $${z} é🙂"


def quoted(text, quote="'"):
    return quote + text.replace(quote, quote * 2).replace("${", "$${") + quote


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=PATIENCE_MS)
    with chromium() as browser:
        yield browser


@pytest.fixture
def has_logins():
    return False


@pytest.fixture
def server(tmp_path, monkeypatch, has_logins):
    (tmp_path / "hub").mkdir()
    monkeypatch.setenv("WASMILL_HUB", str(tmp_path / "hub"))
    properties, token, logins = {}, None, tmp_path / "logins"
    if has_logins:
        add_login(logins, "ada", "read", PASSWORD)
        properties, token = {"wasmill.logins.file": logins}, add_login(logins, "ci", "write")
    with Server(tmp_path, None, properties, token=token) as server:
        server.token = token
        yield server


@pytest.fixture
def page(browser, server, tmp_path):
    """Fails its test on an exception, a breach of the page's policy, or a request elsewhere."""
    context = browser.new_context(base_url=server.url, viewport={"width": 1400, "height": 900})
    context.set_default_timeout(PATIENCE_MS)
    faults = []

    def logged(message):
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            faults.append(message.text)

    context.on("console", logged)
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("dialog", lambda dialog: faults.append(dialog.message))
    context.on("request", lambda it: it.url.startswith(server.url) or faults.append(it.url))
    page = context.new_page()
    yield page
    page.screenshot(path=tmp_path / "last.png")
    injected = page.locator("#pwned, img").count()
    context.close()
    assert (faults, injected) == ([], 0)


def visit(page, name, /, **parameters):
    page.goto(f"/#/{name}?{urlencode(parameters)}")


def click(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def confirm(page, verb):
    click(page.get_by_role("dialog"), verb)
    expect(page.get_by_role("dialog")).to_be_hidden()


def run(page, sql):
    page.get_by_role("textbox", name="SQL").fill(sql)
    page.keyboard.press("Control+Enter")


def expect_rows(page, rows):
    script = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    eventually(lambda: page.locator(".grid tbody tr").evaluate_all(script), rows)


def report(server, *readings):
    names = ["sensor_id", "temperature", "taken_at"]
    server.insert("READINGS", [dict(zip(names, row, strict=True)) for row in readings])


def names(server, kind):
    return [source["name"] for source in server.ksql(f"SHOW {kind};")[0][kind]]


def write_records(server, topic, records):
    """Leaves a topic that has these (key, value) texts, and nothing declared on it."""
    server.ksql(f"""CREATE STREAM raw (k STRING KEY, v STRING)
        WITH (KAFKA_TOPIC = '{topic}', VALUE_FORMAT = 'KAFKA', PARTITIONS = 1);""")
    server.insert("RAW", [{"k": key, "v": value} for key, value in records])
    server.ksql("DROP STREAM raw;")


def test_the_page_has_a_strict_policy_and_its_files_are_all_there(server):
    with httpx.Client(base_url=server.url, trust_env=False) as client:
        page = client.get("/")
        policy = page.headers["content-security-policy"]
        assert "default-src 'none'" in policy
        assert "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy
        assert page.headers["cache-control"] == "no-cache"
        files = re.findall(r'"(console/[^"]+)"', page.text)
        assert [client.get(file).status_code for file in files] == [200] * 3
        assert "preact" in client.get("/console/licenses.txt").text
        assert client.get("/console/..%2F..%2FCargo.toml").status_code == 404


def test_the_sensors_story_becomes_a_monitor_with_a_link(page, server):
    server.ksql(SENSORS)
    report(server, (1, 20.0, NOON), (2, 29.0, NOON))
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto("/")
    page.get_by_role("link", name="AVERAGES").click()
    click(page, "Chart")
    page.get_by_label("Threshold").fill("30")
    expect(page.locator(".legend li:not(.remark)")).to_have_text(["120", "229"])
    click(page, "Share")
    expect(page.get_by_text("Link copied")).to_be_visible()

    other = page.context.new_page()
    other.goto(page.evaluate("navigator.clipboard.readText()"))
    expect(other.locator(".legend li:not(.remark)")).to_have_text(["120", "229"])
    report(server, (2, 35.0, NOON + 1), (1, 22.0, NOON + 300_000))
    expect(other.locator(".legend li:not(.remark)")).to_have_text(["122", "232above"])
    other.locator(".u-over").hover(position={"x": 2, "y": 50})
    expect(other.locator(".readout")).to_have_text(re.compile("^2025-06-01 12:00:00 .*2: 32"))


def test_a_script_sees_the_rows_that_it_has_inserted(page):
    visit(page, "query")
    inserts = "".join(f"INSERT INTO tolls VALUES ('bridge', {cents});" for cents in [100, 200, 600])
    script = f"""
        CREATE STREAM tolls (gate STRING KEY, cents INT)
          WITH (KAFKA_TOPIC = 'tolls', VALUE_FORMAT = 'JSON', PARTITIONS = 1);
        SET 'commit.interval.ms' = '2000';
        CREATE TABLE takings AS SELECT gate, SUM(cents) AS cents FROM tolls GROUP BY gate;
        {inserts} SELECT * FROM takings;
    """
    run(page, script)
    expect_rows(page, [["bridge", "900"]])


def test_a_keys_row_updates_in_place_and_goes_when_it_is_deleted(page, server):
    server.ksql("""CREATE TABLE accounts (id BIGINT PRIMARY KEY, balance DECIMAL(30, 2), t STRING)
        WITH (KAFKA_TOPIC = 'accounts', VALUE_FORMAT = 'JSON', PARTITIONS = 1);""")
    # As doubles, these two are one number.
    one, two, large = "9007199254740992", "9007199254740993", "12345678901234567890.10"
    visit(page, "query", sql="SELECT * FROM accounts EMIT CHANGES;")
    server.ksql(f"""INSERT INTO accounts VALUES ({one}, 1.50, NULL);
        INSERT INTO accounts VALUES ({two}, {large}, {quoted(HOSTILE)});""")
    expect_rows(page, [[one, "1.50", "null"], [two, large, HOSTILE]])
    server.ksql(f"INSERT INTO accounts VALUES ({one}, 2.00, 'paid');")
    expect_rows(page, [[one, "2.00", "paid"], [two, large, HOSTILE]])
    server.ksql(f"DELETE FROM accounts WHERE id = {one};")
    expect_rows(page, [[two, large, HOSTILE]])

    click(page, "Stop")
    eventually(lambda: server.ksql("SHOW QUERIES;")[0]["queries"], [])


def test_many_rows_are_bounded_and_a_chart_keeps_a_spike(page, server):
    server.ksql(SENSORS.split("CREATE TABLE")[0])
    report(server, *((1, 99.0 if n == 1 else 20.0, NOON + n) for n in range(25_000)))
    visit(page, "query", sql="SELECT taken_at, temperature FROM readings EMIT CHANGES;")
    expect(page.locator(".status")).to_contain_text("last 10,000 rows25,000 received")
    rows = page.locator(".grid tbody tr")
    expect(rows.first).to_contain_text(str(NOON + 24_999))
    assert rows.count() < 40
    page.get_by_role("region", name="Rows").press("End")
    expect(rows.last).to_contain_text(str(NOON + 15_000))

    click(page, "Chart")
    expect(page.get_by_role("img", name="TEMPERATURE over time, from 20 to 99")).to_be_visible()

    run(page, "SELECT * FROM readings;")
    expect(page.locator(".status")).to_have_text("first 10,000 rows")


def test_the_editor_completes_marks_errors_and_keeps_a_session(page, server):
    server.ksql(SENSORS)
    report(server, (7, 20.5, NOON))
    page.goto("/")
    expect(page.get_by_role("link", name="READINGS")).to_be_visible()
    editor = page.get_by_role("textbox", name="SQL")
    editor.press_sequentially("SELECT 'é🙂', temperatur FROM rea")
    page.get_by_role("option", name="READINGS").click()
    expect(editor).to_have_text("SELECT 'é🙂', temperatur FROM READINGS")
    expect(page.locator(".cm-lintRange-error")).to_have_text("temperatur")

    run(page, "SHOW TABLES; -- one; two\nSELECT sensor_id,\n  'é;', nope FROM readings;")
    expect(page.get_by_role("region", name="Answers")).to_contain_text("AVERAGES")
    expect(page.get_by_role("alert")).to_contain_text("no column NOPE")
    expect(page.locator(".cm-lintRange-error")).to_have_text("nope")

    run(page, "DEFINE id = '7'; SELECT temperature FROM readings WHERE sensor_id = ${id}")
    expect_rows(page, [["20.5"]])
    run(page, "SELECT 6 * 7")
    expect_rows(page, [["42"]])
    run(page, "SET 'auto.offset.reset' = 'latest'; SELECT sensor_id FROM readings EMIT CHANGES;")
    expect(page.locator(".status")).to_contain_text("Live")
    report(server, (8, 1.0, NOON))
    expect_rows(page, [["8"]])


def test_a_runs_fault_stays_marked_until_the_text_changes(page):
    page.clock.install()
    page.goto("/")
    expect(page.get_by_role("textbox", name="SQL")).to_be_visible()
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 3600)
    run(page, "SHOW TABLES; SELECT n FROM nowhere;")
    expect(page.get_by_role("alert")).to_contain_text("NOWHERE")
    # Only now does the editor check what was typed, of which it plans just the first statement.
    page.clock.run_for(5000)
    expect(page.locator(".cm-lintRange-error")).to_have_text("nowhere")
    page.keyboard.type(" ")
    page.clock.resume()
    expect(page.locator(".cm-lintRange-error")).to_have_count(0)


@pytest.mark.parametrize(
    "sql", ["DROP TABLE alerts;", "SELECT * FROM alerts; DROP TABLE alerts; -- SELECT"]
)
def test_a_link_changes_nothing_without_a_click(page, server, sql):
    server.ksql(SENSORS)
    sent = []
    page.on("request", lambda request: sent.append(request.post_data or ""))
    page.clock.install()
    visit(page, "query", sql=sql)
    expect(page.get_by_text("This link has not been run")).to_be_visible()
    expect(page.get_by_role("link", name="ALERTS")).to_be_visible()
    # The editor has its text checked after a pause, and a later request shows that this is over.
    page.clock.run_for(5000)
    page.evaluate("fetch('info').then(() => {})")
    assert not [body for body in sent if "DROP" in body]

    page.get_by_role("button", name="Run").click()
    eventually(lambda: names(server, "tables"), ["AVERAGES"])
    assert "DROP" not in page.url


def test_a_flow_shows_its_nodes_and_controls_its_queries(page, server):
    server.ksql(SENSORS)
    report(server, (1, 35.0, NOON))
    visit(page, "flows")
    expect(page.locator(".node")).to_have_count(8)
    expect(page.locator(".edge")).to_have_count(7)
    query, details = page.get_by_title("query CTAS_ALERTS"), page.get_by_label("Details")
    query.click()
    expect(details).to_contain_text("HAVING AVG(temperature) > 30")
    click(details, "Schema")
    expect(details.get_by_role("row", name="SAMPLES")).to_contain_text("BIGINT")
    click(details, "Sample")
    expect_rows(page, [["1", "2025-06-01 12:00:00", "2025-06-01 12:05:00", "35", "1"]])

    click(details, "Pause")
    expect(query).to_contain_text("paused")
    report(server, *[(1, 20.0, NOON)] * 50)
    expect(query).to_contain_text("lag 50")
    click(details, "Resume")

    def shows_a_rate():
        # A rate lasts only while rows come.
        report(server, (1, 20.0, NOON))
        return bool(re.fullmatch(r"(?!0/)[\d.]+/s", query.locator("small span").first.inner_text()))

    eventually(shows_a_rate, True)
    expect(query).to_contain_text("lag 0")

    page.get_by_title("stream READINGS").click()
    click(details, "Drop")
    click(page.get_by_role("dialog"), "Drop")
    expect(page.get_by_role("alert")).to_contain_text("CTAS_ALERTS")
    page.get_by_label("Also drop all that reads it").check()
    confirm(page, "Drop")
    expect(page.get_by_text("Nothing flows yet")).to_be_visible()
    assert names(server, "tables") == []


def test_an_origin_is_drafted_from_records_and_sent_on(page, server):
    value = {"n": 2**53 + 1, "price": 3.0, "tags": ["a"], "at": {"x": True}, HOSTILE: HOSTILE}
    write_records(server, "web.orders", [("k1", json.dumps(value)), ("k2", '{"select": null}')])
    visit(page, "flows")
    click(page, "New origin")
    expect(page.get_by_text("Drafted from 2 records")).to_be_visible()
    confirm(page, "Create")
    [stream] = server.ksql("DESCRIBE web_orders;")
    assert [(it["name"], it["schema"]["type"]) for it in stream["sourceDescription"]["fields"]] == [
        ("ROWKEY", "STRING"),
        ("N", "BIGINT"),
        ("PRICE", "DOUBLE"),
        ("TAGS", "ARRAY"),
        ("AT", "STRUCT"),
        (HOSTILE, "STRING"),
        ("SELECT", "STRING"),
    ]
    first = ["k1", 2**53 + 1, 3.0, ["a"], {"X": True}, HOSTILE, None]
    assert server.pull("SELECT * FROM web_orders LIMIT 1;") == [first]

    click(page, "New destination")
    page.get_by_label("Name", exact=True).fill(HOSTILE)
    page.get_by_label("Topic", exact=True).fill("copies")
    confirm(page, "Create")
    expect(page.get_by_title("topic copies")).to_be_visible()
    page.get_by_title(f"stream {HOSTILE}").click()
    server.insert("WEB_ORDERS", [{"rowkey": "k3", "n": 5}])
    page.get_by_role("link", name="Watch").click()
    expect(page.locator(".grid tbody tr").first).to_contain_text("k3")


def test_a_flow_is_named_and_its_export_makes_it_again(page, server, rule_module, tmp_path):
    register(server, "anomaly", rule_module)
    server.ksql(f"""{SENSORS} ALTER STREAM readings ADD COLUMN {quoted(HOSTILE, "`")} INT;
        CREATE TYPE reason AS STRING; CREATE TYPE unused AS INT;
        CREATE STREAM odd AS SELECT CAST(anomaly(temperature, humidity) AS reason) r FROM readings;
        INSERT INTO odd SELECT 'cold' r FROM readings WHERE temperature < 0;
        CREATE STREAM far (n INT) WITH (KAFKA_TOPIC = 'far', FORMAT = 'JSON', PARTITIONS = 1);""")
    visit(page, "flows", node="source:READINGS")
    click(page, "Name")
    page.get_by_label("Name", exact=True).fill(HOSTILE)
    page.get_by_label("Description").fill("First line\nDROP TYPE reason;")
    confirm(page, "Save")
    page.reload()
    expect(page.get_by_role("heading", level=1)).to_have_text(HOSTILE)
    expect(page.get_by_role("navigation", name="Flows").get_by_role("link")).to_have_count(2)

    click(page, "Export")
    with page.expect_download() as download:
        confirm(page, "Download")
    script = download.value.path().read_text()
    assert "unused" not in script
    (tmp_path / "other").mkdir()
    with Server(tmp_path / "other", None) as other:
        other.upload(rule_module)
        other.ksql(script)
        assert names(other, "streams") == ["KSQL_PROCESSING_LOG", "ODD", "READINGS"]
        assert names(other, "tables") == ["ALERTS", "AVERAGES"]
        assert len(other.ksql("SHOW QUERIES;")[0]["queries"]) == 4
        [readings] = other.ksql("DESCRIBE readings;")
        assert readings["sourceDescription"]["fields"][-1]["name"] == HOSTILE


def test_a_connector_is_drafted_shown_and_dropped(page, server):
    server.ksql(SENSORS)
    visit(page, "flows", node="source:READINGS")
    click(page, "Send on")
    page.get_by_role("combobox", name="To", exact=True).select_option("Elasticsearch")
    # With no records to send, it needs no real index.
    page.get_by_label("Address").fill(server.url.replace("//", "//ada:hunter2@"))
    confirm(page, "Create")
    page.get_by_title("connector READINGS_OUT").click()
    details = page.get_by_label("Details")
    expect(details).to_contain_text("'topics' = 'readings'")
    assert "hunter2" not in page.content()
    click(details, "Drop")
    confirm(page, "Drop")
    expect(page.locator(".node")).to_have_count(8)


def call(page, **values):
    for name, text in values.items():
        page.get_by_role("textbox", name=re.compile(f"^{name} ")).fill(text)
    click(page, "Call")
    return page.get_by_label("Result").locator("pre")


def test_a_module_is_uploaded_tried_and_costed(page, server, rule_module):
    visit(page, "functions")
    click(page, "Upload a module")
    page.get_by_label("A .wasm file").set_input_files(ROOT / "README.md")
    expect(page.get_by_role("alert")).to_be_visible()
    page.get_by_label("A .wasm file").set_input_files(rule_module)
    expect(page.get_by_label("ANOMALY(temperature DOUBLE")).to_be_checked()
    confirm(page, "Create")

    expect(page.get_by_role("heading", level=1)).to_have_text("ANOMALY")
    expect(call(page, temperature="20", humidity="0")).to_contain_text("fault")
    expect(page.locator(".figures dd").first).to_have_text("1")
    expect(page.get_by_label("Versions")).to_contain_text(server.upload(rule_module)[:19])
    click(page, "Drop")
    confirm(page, "Drop")
    expect(page.get_by_role("heading", level=1)).to_have_text("ABS")


def test_functions_of_every_kind_can_be_tried(page):
    def pick(name):
        visit(page, "functions", name=name)
        expect(page.get_by_role("heading", level=1)).to_have_text(name)

    pick("AVG")
    expect(call(page, value="1\n2\nNULL\n6\n")).to_have_text("3")
    pick("EXPLODE")
    page.locator(".trial input").fill("ARRAY['a', 'b']")
    expect(call(page)).to_have_text('"a"\n"b"')
    pick("TRIM")
    page.locator(".trial input").fill(f" {HOSTILE} ")
    expect(call(page)).to_have_text(json.dumps(HOSTILE, ensure_ascii=False))
    pick("ROUND")
    call(page, value="1e300")
    expect(page.get_by_role("alert")).to_contain_text("ROUND")
    expect(page.locator(".figures .failures")).to_have_text("1")


def test_a_function_is_written_in_the_editor_tried_and_exported(page, server, tmp_path):
    page.goto("/")
    editor = page.get_by_role("textbox", name="SQL")
    head = "CREATE FUNCTION tag(userId INT, m MAP<STRING, INT>) RETURNS STRING LANGUAGE JAVASCRIPT"
    editor.fill(f"{head} AS $$ return ")
    editor.press_sequentially("use")
    expect(page.get_by_role("option")).to_have_text(["userIdparameter"])
    expect(editor.get_by_text("return", exact=True)).to_be_visible()

    body = "\n  // It's no end; -- nor this\n  return `#${userId};`;\n"
    run(page, f"SHOW TABLES;\n{head} AS $js${body}  let = ;\n$js$;")
    expect(page.get_by_role("alert")).to_contain_text("SyntaxError")
    expect(page.locator(".cm-lintRange-error")).to_have_text("let = ;")
    # It is replaced by one that calls a later function, which an export must put first.
    run(
        page,
        f"""CREATE FUNCTION label(n INT) RETURNS STRING RETURN 'none'; {head} AS $${body}$$;
        CREATE OR REPLACE FUNCTION label(n INT) RETURNS STRING RETURN tag(n + 1, NULL);
        CREATE STREAM ids (n INT) WITH (KAFKA_TOPIC = 'ids', FORMAT = 'JSON', PARTITIONS = 1);
        CREATE STREAM labels AS SELECT label(n) FROM ids; SELECT label(6);""",
    )
    expect_rows(page, [["#7;"]])

    visit(page, "flows", node="source:IDS")
    click(page, "Export")
    with page.expect_download() as download:
        confirm(page, "Download")
    (tmp_path / "flow.sql").write_text(download.value.path().read_text() + "SELECT label(1) l;")
    assert wasmill("run", tmp_path / "flow.sql", "--format", "json").strip() == '{"L":"#2;"}'

    visit(page, "functions", name="TAG")
    expect(page.locator(".heading p")).to_contain_text("scalar function in JavaScript")
    expect(page.get_by_label("Source").locator(".sql-keyword")).to_have_text("return")
    expect(call(page, userId="3", m="NULL")).to_have_text('"#3;"')

    server.ksql("CREATE OR REPLACE FUNCTION label(n INT) RETURNS STRING RETURN 'plain';")
    visit(page, "functions", name="LABEL")
    expect(page.locator(".heading p")).to_have_text("scalar function in SQL")
    expect(page.get_by_label("Source").locator("pre")).to_have_text("'plain'")
    click(page, "Use the present version")
    confirm(page, "Upgrade")
    expect(page.get_by_label("Called by").locator(".badge")).to_have_text("present")


def test_a_process_function_is_tried_on_several_rows(page, server, rules_module):
    register(server, "alert_once", rules_module)
    visit(page, "functions", name="ALERT_ONCE")
    expect(page.locator(".heading p")).to_contain_text("process function")
    expect(call(page, is_bad="false\ntrue\ntrue\nfalse")).to_have_text('"FIRING"\n"RESOLVED"')


def test_an_export_has_the_resources_that_its_queries_use(page, server, ip_risk_module):
    register(server, "ip_risk", ip_risk_module)
    uploaded = httpx.post(f"{server.url}/resources", content="first,last,risk", trust_env=False)
    creating = f"CREATE RESOURCE {{}} FROM '{uploaded.json()['digest']}';"
    server.ksql(f"""{creating.format("ranges")} {creating.format("unused")}
        CREATE STREAM logins (ip STRING) WITH (KAFKA_TOPIC = 'ip', FORMAT = 'JSON', PARTITIONS = 1);
        CREATE STREAM risks AS SELECT ip_risk(ip, 'ranges') FROM logins;""")
    visit(page, "flows", node="source:LOGINS")
    click(page, "Export")
    expect(page.get_by_role("dialog")).to_contain_text(creating.format("ranges"))
    expect(page.get_by_role("dialog")).not_to_contain_text("unused")


def test_evaluate_reads_nothing_and_changes_nothing(server):
    server.ksql(SENSORS)
    series = "SELECT EXPLODE(GENERATE_SERIES(1, {})) AS n FROM dual"
    with httpx.Client(base_url=server.url, trust_env=False) as client:
        top = f"SELECT n FROM ({series.format(9)}) ORDER BY n DESC LIMIT 2;"
        assert client.post("/evaluate", json={"sql": top}).text.split()[-2:] == ["[9]", "[8]"]
        with_no_arguments = "SELECT LEN(UUID()) FROM dual;"
        assert client.post("/evaluate", json={"sql": with_no_arguments}).text.endswith("[36]\n")
        for sql, cause in [
            ("DROP TABLE alerts;", "only a SELECT"),
            ("SELECT * FROM readings;", "no stream or table READINGS"),
            ("SELECT 1 FROM dual EMIT CHANGES;", "no changes"),
            (series.format(10_001), "at most 10000 rows"),
        ]:
            answer = client.post("/evaluate", json={"sql": sql})
            assert answer.status_code == 400, (sql, answer.text)
            assert cause in answer.json()["message"]


def with_readme(module, readme):
    """Changes a module's README for one that is as long in JSON, which spares a build."""
    content = module.read_bytes()
    old = re.search(rb'"readme":("(?:[^"\\]|\\.)*")', content)[1]
    new = json.dumps(readme).encode()
    assert len(new) <= len(old)
    module.write_bytes(content.replace(old, new.ljust(len(old))))
    return module


def test_a_package_is_found_trusted_installed_and_upgraded(page, server, release, tmp_path):
    authors = Team(tmp_path / "authors")
    key = authors("keygen", "wasmill")
    readme = f"""# Title\n\n{HOSTILE}\n\n<script>alert(1)</script>\n\n[one](javascript:alert(1))
        [two](https://example.com/) ![three](https://example.com/3.png)"""
    authors("publish", with_readme(release("0.1.0"), readme))
    visit(page, "marketplace")
    page.get_by_label("Search packages").fill("no such words")
    expect(page.get_by_text("No package has these words")).to_be_visible()
    page.get_by_label("Search packages").fill("z_score")
    page.get_by_role("link", name=PACKAGE).click()

    shown = page.get_by_role("region", name="README")
    expect(shown.get_by_role("heading")).to_have_text("Title")
    expect(shown).to_contain_text("<img src=x onerror=alert(1)><b id=pwned>")
    expect(shown).to_contain_text("<script>alert(1)</script>")
    expect(shown.get_by_role("link")).to_have_text(["two", "three"])
    click(page, "Functions")
    expect(page.get_by_text("Z_SCORE(value DOUBLE")).to_be_visible()

    click(page, "Trust the team")
    page.get_by_label("public key").fill(authors("keygen", "other"))
    expect(page.get_by_role("button", name="Trust", exact=True)).to_be_disabled()
    page.get_by_label("public key").fill(key)
    confirm(page, "Trust")
    click(page, "Install 0.1.0")
    confirm(page, "Install")

    authors("publish", release("0.2.0"))
    page.reload()
    click(page, "Upgrade to 0.2.0")
    confirm(page, "Upgrade")
    assert server.ksql("SHOW PACKAGES;")[0]["packages"][0]["version"] == "0.2.0"
    authors("yank", f"{PACKAGE}@0.1.0")
    page.reload()
    click(page, "Versions")
    expect(page.locator("tbody tr")).to_contain_text(["0.2.0 installed", "0.1.0 yanked"])

    visit(page, "functions", name="ANOMALY.HYSTERESIS")
    expect(call(page, value="1\n9\n6", raise_at="8", clear_at="5")).to_have_text("true")


def test_errors_are_grouped_by_query_and_cause(page, server):
    bad = [f'{{"n": "x{n}"}}' for n in range(3)] + [json.dumps({"n": 1, "t": HOSTILE})]
    write_records(server, "numbers", [(None, value) for value in bad])
    visit(page, "errors")
    expect(page.get_by_text("Nothing has gone wrong")).to_be_visible()
    server.ksql("""SET 'auto.offset.reset' = 'earliest';
        CREATE STREAM numbers (n INT, t STRING) WITH (KAFKA_TOPIC = 'numbers', FORMAT = 'JSON');
        CREATE STREAM lax AS SELECT n, CAST(t AS INT) t FROM numbers;
        SET 'wasmill.fail.on.error' = 'true';
        CREATE STREAM strict AS SELECT t FROM numbers WHERE CAST(t AS INT) > 0;""")
    expect(page.locator(".cause-count")).to_have_text(["3", "1"])
    expect(page.locator(".cause").last).to_contain_text("<img src=x")
    page.locator(".cause summary").first.click()
    expect(page.locator(".grid tbody tr")).to_have_count(3)

    page.get_by_role("navigation", name="Queries").get_by_role("link", name="CSAS_STRICT").click()
    expect(page.locator(".cause")).to_have_count(0)
    click(page, "Skip")
    confirm(page, "Resume")
    expect(page.get_by_label("Stopped queries")).to_be_hidden()
    expect(page.locator(".cause")).to_have_count(1)


def test_it_works_by_keyboard_and_in_the_dark(page, server):
    def tab_to(target):
        expect(target).to_be_visible()
        for _ in range(30):
            page.keyboard.press("Tab")
            if target.evaluate("it => it.matches(':focus')"):
                return
        pytest.fail("Tab does not reach it")

    server.ksql(SENSORS)
    page.emulate_media(color_scheme="dark")
    page.goto("/")
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
    tab_to(page.get_by_role("textbox", name="SQL"))
    tab_to(page.get_by_title("Switch between light and dark"))
    page.keyboard.press("Enter")
    page.reload()
    expect(page.locator("html")).to_have_css("color-scheme", "light")

    tab_to(page.get_by_role("link", name="Flows"))
    page.keyboard.press("Enter")
    tab_to(page.get_by_title("topic readings"))
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Details").get_by_role("heading")).to_have_text("READINGS")
    drop = page.get_by_role("button", name="Drop")
    tab_to(drop)
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_be_visible()
    page.keyboard.press("Escape")
    expect(drop).to_be_focused()

    # This button is disabled until its dialog opens.
    export = page.get_by_role("button", name="Export")
    tab_to(export)
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_be_visible()
    page.keyboard.press("Escape")
    expect(export).to_be_focused()


@pytest.mark.parametrize("has_logins", [True])
def test_it_asks_for_a_login_and_has_only_its_roles(page, server):
    server.ksql(SENSORS)
    visit(page, "query", sql="SELECT * FROM alerts;")
    page.get_by_label("Name").fill("ada")
    page.get_by_role("textbox", name="Password").fill("wrong")
    click(page, "Log in")
    expect(page.get_by_role("alert")).to_contain_text("is wrong")
    page.get_by_role("textbox", name="Password").fill(PASSWORD)
    click(page, "Log in")
    expect(page.locator(".status")).to_have_text("0 rows")
    run(page, "DROP TABLE alerts;")
    expect(page.get_by_role("alert")).to_contain_text("needs the role write")
    assert page.evaluate("sessionStorage.length + localStorage.length") == 0

    # The form shows at once, and again after the reload.
    with page.expect_event("load"):
        click(page, "Log out")
    click(page, "Token")
    page.get_by_role("textbox", name="Token").fill(server.token)
    click(page, "Log in")
    expect(page.get_by_role("link", name="ALERTS")).to_be_visible()
    page.reload()
    run(page, "DROP TABLE alerts;")
    eventually(lambda: names(server, "tables"), ["AVERAGES"])
