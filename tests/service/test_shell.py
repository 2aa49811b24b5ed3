"""`wasmill shell`, on a terminal and in pipes."""

import json
import os
import shutil
import socket
import ssl
import stat
import subprocess

import pytest

from api import add_login, push_queries
from checks import attempt, eventually, wasmill
from deployment import history
from rig.machine import free_ports
from rig.server import Server
from terminal import CTRL_C, CTRL_D, CTRL_R, ENTER, TAB, UP, Terminal

NOTES = """CREATE STREAM notes (id INT KEY, body STRING, price DECIMAL(30, 2))
  WITH (KAFKA_TOPIC = 'notes', VALUE_FORMAT = 'JSON');"""

# These would set the window's title, clear the screen, and turn the rest of the line around.
HOSTILE = "\x1b]0;owned\x07\x9b2J\r\u202e"


@pytest.fixture
def server(tmp_path):
    with Server(tmp_path / "server", None) as server:
        server.ksql(NOTES)
        yield server


@pytest.fixture
def terminal(server, tmp_path):
    with Terminal(tmp_path, server.url) as terminal:
        terminal.is_ready()
        yield terminal


def rows(server, *arguments):
    return [json.loads(line) for line in wasmill("shell", server.url, *arguments).splitlines()]


def test_a_statement_takes_lines_until_its_semicolon(terminal):
    terminal.type(f"INSERT INTO notes (id, body){ENTER}")
    terminal.cursor_is_after("-> ")
    terminal.type(f"VALUES (17, 'a;{ENTER}")
    terminal.shows("'a;\n      ->")
    terminal.type("b'); -- done")
    terminal.cursor_is_after("done")
    colours = [terminal.colour_of(word) for word in ["INSERT", "notes", "17", "'a;"]]
    assert colours == ["blue", "default", "magenta", "green"]
    terminal.type(ENTER)

    assert terminal.run("SELECT id, body FROM notes;") == [
        "┌────┬──────┐",
        "│ ID ┆ BODY │",
        "╞════╪══════╡",
        "│ 17 ┆ a;   │",
        "│    ┆ b    │",
        "└────┴──────┘",
    ]
    assert terminal.run("SELECT bodi FROM notes;")[1:] == [
        " --> line 1:8",
        "1 | SELECT bodi FROM notes;",
        "  |        ^^^^ did you mean BODY?",
    ]
    terminal.type(f"exit{ENTER}")
    assert terminal.exit_status() == 0


def test_tab_completes_keywords_sources_columns_and_functions(terminal):
    terminal.run("CREATE STREAM `oddOne` AS SELECT id, price AS bonus FROM notes;")
    for typed, completed in [
        ("sel", "select "),
        ("SHOW HI", "SHOW HISTORY "),
        ("CREATE OR R", "CREATE OR REPLACE "),
        ("select * from no", "select * from notes"),
        ("DESCRIBE od", "DESCRIBE `oddOne`"),
        ("SELECT * FROM notes WHERE BO", "WHERE BODY"),
        ("SELECT GEO_D", "SELECT GEO_DISTANCE("),
        ("SELECT * FROM notes em", "notes emit "),
    ]:
        terminal.type(typed + TAB)
        terminal.cursor_is_after(completed)
        terminal.discard()

    terminal.type(f"SELECT * FROM notes WHERE {TAB}")
    terminal.shows("PRICE")
    assert terminal.lines[-1].split() == ["BODY", "ID", "PRICE"]


def test_tables_fit_the_terminal(server, tmp_path):
    words = [f"word{n}" for n in range(30)]
    server.insert("notes", [{"id": 1, "body": " ".join(words) + " 日本語", "price": 1.5}])
    with Terminal(tmp_path, server.url, columns=50) as terminal:
        table = terminal.run("SELECT * FROM notes;")
        assert all(line[0] in "┌│╞└" and line[-1] in "┐│╡┘" for line in table)
        assert [word for word in " ".join(table).split() if word in words] == words

        many = ", ".join(f"id AS column_{n}" for n in range(8))
        stacked = terminal.run(f"SELECT {many} FROM notes;")
        assert stacked[1:-1] == [f"│ COLUMN_{n} ┆ 1 │" for n in range(8)]


def test_a_push_query_is_live_until_ctrl_c(server, terminal):
    terminal.start("SELECT id, body FROM notes EMIT CHANGES;")
    terminal.shows("╞═")
    for body in ["first", "second " * 12]:
        server.insert("notes", [{"id": 1, "body": body}])
        terminal.shows(body[:6])
    assert len(push_queries(server)) == 1
    terminal.type(CTRL_C)
    terminal.is_ready()
    eventually(lambda: push_queries(server), [])
    *table, stopped, _prompt = terminal.lines[1:]
    assert stopped == "Stopped"
    assert len({len(line) for line in table}) == 1
    assert table[-1].startswith("└")

    assert "second" in terminal.run("SELECT body FROM notes WHERE body != 'first';")[3]
    terminal.start("PRINT notes FROM BEGINNING;")
    terminal.shows("first")


def test_a_record_cannot_drive_the_terminal(server, terminal):
    server.insert("notes", [{"id": 1, "body": HOSTILE}])
    server.ksql(f"CREATE STREAM copied AS SELECT id, body AS `x{HOSTILE}` FROM notes;")
    shown = terminal.run("SELECT body FROM notes;")
    assert shown[3] == r"│ \u{1b}]0;owned\u{7}\u{9b}2J\r\u{202e} │"
    for statement in ["DESCRIBE copied;", "SHOW HISTORY;", "SELECT xowned2J FROM copied;"]:
        terminal.run(statement)
    terminal.type(f"SELECT * FROM copied WHERE {TAB}")
    terminal.cursor_is_after("WHERE ID")
    for sequence in ["\x1b]0;", "\x9b", "\u202e"]:
        assert sequence.encode() not in terminal.received

    line = wasmill("shell", server.url, "--execute", "SELECT body FROM notes;")
    assert json.loads(line) == {"BODY": HOSTILE}
    assert not {"\x1b", "\x9b"} & set(line)


def test_history_lasts_and_keeps_no_secret(server, tmp_path):
    with Terminal(tmp_path, server.url) as terminal:
        terminal.run("SPOOL 'session.txt'")
        terminal.run("DEFINE p = 'hunter2';")
        terminal.run("SET 'my.password' = 'hunter2';")
        terminal.run("CREATE SINK CONECTOR c WITH ('connection.password' = 'hunter2');")
        terminal.run("SHOW TYPES;")
        terminal.type(CTRL_D)
        assert terminal.exit_status() == 0
    for file in ["history", "session.txt"]:
        kept = (tmp_path / file).read_text()
        assert "hunter2" not in kept
        assert "DEFINE p = '[hidden]';" in kept
    assert stat.S_IMODE((tmp_path / "history").stat().st_mode) == 0o600

    with Terminal(tmp_path, server.url) as terminal:
        terminal.is_ready()
        terminal.type(UP)
        terminal.cursor_is_after("SHOW TYPES;")
        terminal.discard()
        terminal.type(f"{CTRL_R}my.")
        terminal.shows("SET 'my.password' = '[hidden]';")


def test_the_shell_outlives_its_server(server, terminal):
    terminal.run("DEFINE wanted = 'notes';")
    terminal.start("SELECT * FROM notes EMIT CHANGES;")
    terminal.shows("╞═")
    server.kill()
    terminal.shows("broke off")
    assert "cannot reach" in terminal.run("SHOW STREAMS;")[0]
    server.start()
    assert "BODY" in "".join(terminal.run("DESCRIBE ${wanted};"))


def test_properties_and_variables_hold_for_the_session(server):
    server.insert("notes", [{"id": 1, "body": "old"}])
    script = """
        SET 'auto.offset.reset' = 'earliest'; DEFINE column = 'body';
        SELECT ${column}, '$${column}' AS plain FROM notes EMIT CHANGES LIMIT 1;
        UNSET 'auto.offset.reset'; UNDEFINE column; SHOW VARIABLES; SHOW PROPERTIES;"""
    first, *properties = rows(server, "--execute", script)
    assert first == {"BODY": "old", "PLAIN": "${column}"}
    assert {"NAME": "auto.offset.reset", "VALUE": "latest"} in properties
    assert "COLUMN" not in [each["NAME"] for each in properties]


def test_scripts_name_files_beside_them(server, tmp_path, rule_module):
    inner = tmp_path / "inner"
    inner.mkdir()
    shutil.copy(rule_module, inner / "rule.wasm")
    (inner / "notes.csv").write_text("id;price\n1;1234567890123456789012345678.90\nx;1\n")
    (inner / "load.sql").write_text("""
        CREATE FUNCTION anomaly LANGUAGE WASM FROM 'rule.wasm';
        COPY notes FROM 'notes.csv' WITH (ON_ERROR = 'SKIP');""")
    (tmp_path / "main.sql").write_text("""
        RUN SCRIPT 'inner/load.sql';
        SPOOL 'out.txt';
        SELECT price, anomaly(85, 50) AS why FROM notes;
        SPOOL OFF;
        SHOW TYPES;""")
    done = attempt("shell", server.url, "--file", tmp_path / "main.sql")
    row = '{"PRICE":1234567890123456789012345678.90,"WHY":"faulty sensor"}\n'
    assert (done.returncode, done.stdout) == (0, row)
    assert done.stderr.startswith("warning: left out 1 row, from line 3")
    statement = "SELECT price, anomaly(85, 50) AS why FROM notes;"
    assert (tmp_path / "out.txt").read_text() == f"wasmill> {statement}\n{row}"


def test_it_prints_what_run_prints(server):
    script = f"{NOTES} INSERT INTO notes VALUES (1, 'é', 2.5); SELECT * FROM notes; DESCRIBE notes;"
    for style in ["table", "json"]:
        server.ksql("DROP STREAM notes DELETE TOPIC;")
        local = attempt("run", "-", "--format", style, input=script)
        remote = attempt("shell", server.url, "--format", style, input=script)
        assert "2.50" in local.stdout
        assert (remote.returncode, remote.stdout) == (0, local.stdout)


def test_a_file_is_loaded_whole_or_not_at_all(server, tmp_path):
    lines = "".join(f"{n},{'x' * 100}\n" for n in range(60_000))
    file, copy = tmp_path / "big.csv", f"COPY notes FROM '{tmp_path}/big.csv';"
    for content, line in [(f"id,body\nbad,a\n{lines}", 2), (f"id,body\n{lines}bad,a\n", 60_002)]:
        file.write_text(content)
        refused = attempt("shell", server.url, "--execute", copy)
        assert refused.returncode == 1
        assert f"line {line}" in refused.stderr

    host, port = server.url.removeprefix("http://").split(":")
    with socket.create_connection((host, int(port))) as connection:
        body = f"{json.dumps({'sql': copy})}\nid,body\n{lines}".encode()
        head = f"POST /copy HTTP/1.1\r\nHost: {host}\r\nContent-Length: {len(body) + 1}\r\n\r\n"
        connection.sendall(head.encode() + body)
        connection.shutdown(socket.SHUT_WR)
        assert b" 200 " not in connection.recv(100)

    file.write_text(f"id,body\n{lines}")
    assert wasmill("shell", server.url, "--format", "table", "-e", copy) == "Loaded 60000 rows\n"
    eventually(lambda: len(server.pull("SELECT id FROM notes;")), 60_000)


def test_a_script_stops_at_its_first_error_and_says_where(server, tmp_path):
    file = tmp_path / "wrong.sql"
    file.write_text("SHOW TYPES;\n\nSHOW TYPES; DROP STREAM notez;\nDROP STREAM notes;")
    done = attempt("shell", server.url, "--file", file)
    assert done.returncode == 1
    assert f"--> {file}:3:25" in done.stderr
    assert server.pull("SELECT * FROM notes;") == []

    nowhere = f"http://127.0.0.1:{free_ports(1)[0]}"
    for url, statement, status, cause in [
        (server.url, "ALTER SYSTEM 'a' = 'b';", 3, "not supported"),
        (server.url, "SET 'auto.offset.reset' = 'soon';", 1, "'earliest' or 'latest'"),
        (server.url, "COPY notes FROM 'absent.csv';", 1, "cannot read absent.csv"),
        (server.url, f"CREATE FUNCTION f LANGUAGE WASM FROM '{file}';", 1, "^^^"),
        (nowhere, "SHOW STREAMS;", 1, f"cannot reach {nowhere}"),
        (server.url.replace("//", "//me:hunter2@"), "SHOW STREAMS;", 1, "not in the URL"),
    ]:
        done = attempt("shell", url, "--execute", statement)
        assert (done.returncode, done.stdout) == (status, "")
        assert cause in done.stderr
        assert "hunter2" not in done.stderr


def test_every_command_logs_in_over_tls(tmp_path, certificates):
    def ask(*arguments, **variables):
        return attempt(*arguments, env=os.environ | {"WASMILL_URL": server.url} | variables)

    logins, authority = tmp_path / "logins", certificates["authority.crt"]
    token, reader = add_login(logins, "ci", "write"), add_login(logins, "viewer", "read")
    add_login(logins, "admin", "manage", "correct horse")
    properties = {
        "wasmill.logins.file": logins,
        "ssl.keystore.location": certificates["broker.pem"],
    }
    tls = ssl.create_default_context(cafile=authority)
    script, rows = tmp_path / "notes.sql", tmp_path / "rows.csv"
    script.write_text(f"{NOTES} CREATE STREAM copied AS SELECT * FROM notes;")
    rows.write_text("id\n" + "1\n" * 5_000_000)
    trusting = ["--ca-file", authority]
    show, copy = (["shell", "-e", it] for it in ["SHOW TYPES;", f"COPY notes FROM '{rows}';"])

    with Server(tmp_path / "server", None, properties, token=token, tls=tls) as server:
        for command, variables, cause in [
            (show, {"WASMILL_TOKEN": token}, "certificate"),
            ([*show, "--ca-file", certificates["stranger.crt"]], {}, "certificate"),
            ([*show, *trusting], {}, "needs a login"),
            ([*show, *trusting, "--user", "admin"], {"WASMILL_PASSWORD": "wrong"}, "wrong"),
            (["apply", script, *trusting], {"WASMILL_TOKEN": reader}, "needs the role write"),
            ([*copy, *trusting], {"WASMILL_TOKEN": reader}, "needs the role insert"),
        ]:
            done = ask(*command, **variables)
            assert (done.returncode, cause in done.stderr) == (1, True), done.stderr

        assert ask("apply", script, *trusting, WASMILL_TOKEN=token).returncode == 0
        captured = ask("capture", "copied", *trusting, WASMILL_TOKEN=reader)
        assert "COPIED" in captured.stdout.upper()
        script.write_text("SET 'auto.offset.reset' = 'latest';")
        pruning = ask("apply", script, "--prune", *trusting, WASMILL_TOKEN=reader)
        assert "needs the role write" in pruning.stderr

        with Terminal(tmp_path, server.url, *trusting, "--user", "admin") as terminal:
            terminal.shows("Password for admin:")
            terminal.type(f"correct horse{ENTER}")
            terminal.run("DROP STREAM copied;")
            assert "┆ admin ┆ DROP STREAM copied;" in terminal.run("SHOW HISTORY;")[-2]
            assert b"horse" not in terminal.received
        assert [entry["user"] for entry in history(server)] == ["ci", "ci", "admin"]


def test_bash_completes_commands_and_options():
    def completions(*words):
        ask = f"COMP_WORDS=(wasmill {' '.join(words)}); COMP_CWORD={len(words)}"
        ask += '; _wasmill wasmill "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}"'
        script = wasmill("completions", "bash") + ask
        return subprocess.check_output(["bash"], input=script, text=True).split()

    assert completions("sh") == ["shell"]
    assert completions("apply", "--dr") == ["--dry-run"]
