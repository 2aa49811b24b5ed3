"""What ksqlDB's REST reference promises, over HTTP/1.1 and HTTP/2."""

import json
import re
import socket
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import h2.connection
import h2.events
import httpx
import pytest

from api import DELIMITED, PUSH, TRIPS, V1, add_trips, push_queries
from checks import attempt, eventually, eventually_holds
from rig.server import ROWS, Refused, Server

JSON = "application/json"


@pytest.fixture
def server(request, tmp_path):
    with Server(tmp_path, None, getattr(request, "param", {})) as server:
        server.ksql(TRIPS)
        yield server


@pytest.fixture(params=[1, 2], ids=["HTTP/1.1", "HTTP/2"])
def client(request, server):
    with server.client(request.param) as client:
        yield client


def with_properties(properties):
    return pytest.mark.parametrize("server", [properties], indirect=True, ids=[""])


def code(response):
    """The error code of a refusal, which must have ksqlDB's shape."""
    error = response.json()
    assert error["error_code"] // 100 == response.status_code
    assert error["message"]
    assert response.headers["content-type"] == JSON
    return error["error_code"]


def test_rows_come_in_every_shape(server, client):
    add_trips(server, ("Oslo", 1), ("Lima", None))
    rows = [["Oslo", 1], ["Lima", None]]
    header = {
        "queryId": None,
        "columnNames": ["CITY", "FARE"],
        "columnTypes": ["STRING", "INTEGER"],
    }

    def items(path, accept, answered):
        answer = client.post(
            path, json={"ksql": "SELECT * FROM trips;"}, headers={"accept": accept}
        )
        assert answer.headers["content-type"] == answered
        return (
            list(map(json.loads, answer.iter_lines())) if answered == DELIMITED else answer.json()
        )

    for accept, answered in [
        ("*/*", DELIMITED),
        (JSON, JSON),
        (f"{DELIMITED};q=0.5, {JSON}", JSON),
    ]:
        assert items("/query-stream", accept, answered) == [header, *rows]
    for path, accept, answered in [
        ("/query", "*/*", V1),
        ("/query", f"{V1}; q=0.9, {JSON}; q=0.5", V1),
        ("/query", JSON, JSON),
        ("/query", DELIMITED, DELIMITED),
        ("/query-stream", V1, V1),
    ]:
        first, *rest = items(path, accept, answered)
        assert first["header"]["schema"] == "`CITY` STRING, `FARE` INTEGER"
        assert rest == [{"row": {"columns": row}} for row in rows]

    for accept in [V1, JSON]:
        answer = client.post("/ksql", json={"ksql": "LIST TABLES;"}, headers={"accept": accept})
        assert answer.headers["content-type"] == accept
    for rows, acks in [("", []), ('\n{"fare":1}\n{"fare":"x"}\n{"fare":2}', ["ok", "error", "ok"])]:
        answer = client.post(
            "/inserts-stream", content='{"target":"trips"}' + rows, headers={"accept": JSON}
        )
        assert [ack["status"] for ack in answer.json()] == acks


@pytest.mark.parametrize(("path", "accept"), [("/query", V1), ("/query-stream", JSON)])
def test_a_response_of_many_chunks_is_one_array(server, client, path, accept):
    add_trips(server, *[("x" * 100, fare) for fare in range(20_000)])
    answer = client.post(path, json={"sql": "SELECT * FROM trips;"}, headers={"accept": accept})
    rows = [row["row"]["columns"] if path == "/query" else row for row in answer.json()[1:]]
    assert [fare for _, fare in rows] == list(range(20_000))


def test_print_gives_lines_of_text(server, client):
    server.ksql("INSERT INTO trips (ROWTIME, city, fare) VALUES (1772366400123, 'a\nb', 1);")
    query = {"sql": "PRINT trips FROM BEGINNING LIMIT 1;"}
    line = 'rowtime: 2026/03/01 12:00:00.123 Z, key: a\\nb, value: {"FARE":1}, partition: 0\n'
    for path in ["/query-stream", "/query"]:
        assert client.post(path, json=query).text == line
    assert code(client.post("/query-stream", json=query, headers={"accept": JSON})) == 40600


def add_unreadable_numbers(server):
    server.ksql("""
        CREATE STREAM words (n STRING) WITH (KAFKA_TOPIC = 'n', FORMAT = 'JSON', PARTITIONS = 1);
        CREATE STREAM numbers (n INT) WITH (KAFKA_TOPIC = 'n', FORMAT = 'JSON');""")
    server.insert("words", [{"n": n} for n in ["one", "2", "three"]])


def test_print_shows_the_headers_of_a_record_that_has_some(server, client):
    add_unreadable_numbers(server)
    server.ksql("""
        CREATE STREAM letters (n STRING) WITH (KAFKA_TOPIC = 'letters', FORMAT = 'JSON');
        SET 'wasmill.dead.letter.topic' = 'letters';
        SET 'auto.offset.reset' = 'earliest';
        CREATE STREAM copied AS SELECT * FROM numbers;""")
    query = "PRINT letters FROM BEGINNING LIMIT 1;"
    [[*_, headers]] = server.pull(query)
    assert json.loads(headers).items() >= {"wasmill.topic": "n", "wasmill.offset": "0"}.items()
    line = client.post("/query", json={"sql": query}).text
    assert line.endswith(f"partition: 0, headers: {headers}\n")
    assert server.pull("PRINT n FROM BEGINNING LIMIT 1;")[0][-1] is None


def test_a_pull_query_says_how_many_records_it_could_not_read(server, client):
    add_unreadable_numbers(server)
    query, warning = "SELECT * FROM numbers;", "2 records could not be read."

    def items(path, media):
        answer = client.post(path, json={"sql": query}, headers={"accept": media})
        return list(map(json.loads, answer.text.splitlines()))[1:]

    row, last = items("/query-stream", ROWS)
    assert (row, last["warning"][: len(warning)]) == ([2], warning)
    assert items("/query", DELIMITED)[-1]["finalMessage"].startswith(warning)
    # ksqlDB's clients would take an object here for an error.
    assert items("/query-stream", DELIMITED) == [[2]]
    done = attempt("shell", server.url, "--execute", query)
    assert (done.returncode, warning in done.stderr) == (0, True), done.stdout + done.stderr


def test_a_table_tells_of_the_rows_that_leave_it(server, client):
    query = {"ksql": "SELECT * FROM fares WHERE total < 10 EMIT CHANGES;"}
    with client.stream("POST", "/query", json=query, headers={"accept": DELIMITED}) as response:
        items = map(json.loads, response.iter_lines())
        next(items)
        # A row that never was in the result has nothing to delete.
        add_trips(server, ("Lima", 50), ("Oslo", 1))
        assert next(items) == {"row": {"columns": ["Oslo", 1]}}
        add_trips(server, ("Oslo", 20))
        assert next(items) == {"row": {"columns": ["Oslo", None], "tombstone": True}}


def test_errors_have_their_codes(client):
    def post(path, **body):
        return code(client.post(path, json=body))

    assert post("/ksql", ksql="DROP STREAM nothing;") == 40001
    assert post("/ksql", ksql=PUSH) == 40002
    assert post("/ksql", statement="SHOW TABLES;") == 40000
    assert post("/ksql", ksql="SHOW TABLES;", streamsProperties={"auto.offset.reset": "x"}) == 40000
    for path in ["/query", "/query-stream"]:
        assert post(path, sql="SELECT nothing FROM trips;") == 40001
        assert post(path, sql="DROP TABLE fares;") == 40002
        assert post(path, sql=PUSH * 2) == 40000
        assert code(client.post(path, json={"sql": PUSH}, headers={"accept": "text/csv"})) == 40600
    assert post("/close-query", queryId="none") == 40000
    assert post("/inserts-stream", target="nothing") == 40001
    assert code(client.get("/ws/query")) == 40000
    assert code(client.get("/nothing")) == 40400
    assert code(client.get("/ksql")) == 40500

    failed = client.post(
        "/ksql", json={"ksql": "SHOW TABLES; DROP STREAM nothing; DROP TABLE fares;"}
    )
    assert failed.json()["statementText"] == "DROP STREAM nothing;"
    assert [entity["@type"] for entity in failed.json()["entities"]] == ["tables"]
    assert client.post("/ksql/", json={"ksql": "DESCRIBE fares;"}).status_code == 200


def test_variables_and_properties_last_for_one_request(server, client):
    add_trips(server, ("Oslo", 7))
    query = {
        "sql": "SELECT fare + ${more} AS ${name} FROM trips EMIT CHANGES LIMIT 1;",
        "sessionVariables": {"name": "paid", "more": 1},
        "properties": {"ksql.streams.auto.offset.reset": "earliest"},
    }
    header, row = map(json.loads, client.post("/query-stream", json=query).iter_lines())
    assert (header["columnNames"], row) == (["PAID"], [8])

    [shown] = server.ksql("DEFINE city = 'Oslo'; SHOW VARIABLES;")
    assert shown["variables"] == [{"name": "CITY", "value": "Oslo"}]
    assert server.ksql("SHOW VARIABLES;")[0]["variables"] == []

    server.ksql("CREATE STREAM copied AS SELECT * FROM trips;", query["properties"])
    queries = server.ksql("SHOW QUERIES EXTENDED;")[0]["queryDescriptions"]
    assert [(query["sinks"], query["overriddenProperties"]) for query in queries] == [
        (["COPIED"], {"auto.offset.reset": "earliest"}),
        (["FARES"], {}),
    ]


def test_a_request_waits_for_the_command_that_it_names(server):
    [done] = server.ksql("CREATE TYPE earlier AS INT;")
    with server.client() as client, ThreadPoolExecutor() as threads:
        request = {
            "ksql": "DESCRIBE later;",
            "commandSequenceNumber": done["commandSequenceNumber"] + 1,
        }
        assert code(client.post("/ksql", json=request)) == 50301
        waiting = threads.submit(client.post, "/ksql", json=request)
        [done] = server.ksql("CREATE STREAM later AS SELECT * FROM trips;")
        assert done["commandSequenceNumber"] == request["commandSequenceNumber"]
        assert waiting.result().status_code == 200


def test_a_command_has_a_status_that_outlives_the_server(server):
    [done] = server.ksql("CREATE STREAM copied AS SELECT * FROM trips;")
    with server.client() as client:
        assert client.get(f"/status/{done['commandId']}").json() == done["commandStatus"]
    server.ksql(f"TERMINATE {done['commandStatus']['queryId']};")
    server.kill()
    server.start()
    with server.client() as client:
        assert client.get("/status/stream/COPIED/create").json()["status"] == "TERMINATED"
        assert client.get("/status").json()["commandStatuses"]["table/`FARES`/create"] == "SUCCESS"
        assert code(client.get("/status/stream/NOTHING/create")) == 40400


@with_properties({"ksql.properties.overrides.denylist": "ksql.streams.commit.interval.ms"})
def test_the_server_tells_of_itself(server, client):
    assert client.get("/info").json()["KsqlServerInfo"]["ksqlServiceId"] == "default_"
    health = client.get("/healthcheck").json()
    assert health["isHealthy"] is health["details"]["kafka"]["isHealthy"] is True

    def partitions():
        [(host, status)] = client.get("/clusterStatus").json()["clusterStatus"].items()
        assert (f"http://{host}", status["hostAlive"]) == (server.url, True)
        return [query["activePartitions"] for query in status["activeStandbyPerQuery"].values()]

    eventually(partitions, [[{"topic": "trips", "partition": 0}]])

    assert client.get("/is_valid_property/auto.offset.reset").json() is True
    for name in ["ksql.service.id", "commit.interval.ms", "sasl.jaas.config"]:
        assert code(client.get(f"/is_valid_property/{name}")) == 40000
    with pytest.raises(Refused, match="only the server's configuration"):
        server.ksql("SET 'commit.interval.ms' = '1';")


def test_terminating_the_cluster_deletes_only_the_named_topics_of_queries(server):
    server.ksql("CREATE STREAM far AS SELECT * FROM trips; CREATE TYPE money AS INT;")
    with (
        server.client() as client,
        client.stream("POST", "/query-stream", json={"sql": PUSH}) as push,
    ):
        assert code(client.post("/ksql/terminate", json={"deleteTopicList": ["a)|(.*"]})) == 40000
        [done] = client.post("/ksql/terminate", json={"deleteTopicList": ["FAR", "t.*"]}).json()
        assert done["commandStatus"]["status"] == "SUCCESS"
        assert len(list(push.iter_lines())) == 1
    streams, queries, types, topics = server.ksql(
        "SHOW STREAMS; SHOW QUERIES; SHOW TYPES; SHOW TOPICS;"
    )
    assert [stream["name"] for stream in streams["streams"]] == ["KSQL_PROCESSING_LOG"]
    assert (queries["queries"], types["types"]) == ([], {})
    assert {"FAR", "FARES", "trips"} & {topic["name"] for topic in topics["topics"]} == {
        "FARES",
        "trips",
    }


def test_a_push_query_misses_no_row_after_its_header(server, client):
    for fare in range(30):
        query = {"sql": "SELECT fare FROM trips EMIT CHANGES LIMIT 1;"}
        with client.stream("POST", "/query-stream", json=query) as response:
            lines = response.iter_lines()
            next(lines)
            add_trips(server, ("Oslo", fare))
            assert list(lines) == [f"[{fare}]"]


def test_a_push_query_ends_when_it_is_terminated_or_its_client_goes(server, client):
    with client.stream("POST", "/query", json={"ksql": PUSH}) as response:
        lines = response.iter_lines()
        header, heartbeat = next(lines), next(lines)
        assert heartbeat == ""
        [query] = push_queries(server)
        server.ksql(f"TERMINATE {query};")
        first, last = json.loads("".join([header, *lines]))
        assert (first["header"]["queryId"], last) == (query, {"finalMessage": "Query Completed"})

    with client.stream("POST", "/query-stream", json={"sql": PUSH}):
        assert len(push_queries(server)) == 1
    client.close()
    eventually(lambda: push_queries(server), [])


@with_properties({"ksql.max.concurrent.push.queries": "1000"})
def test_a_thousand_push_queries_share_a_connection_and_the_next_is_refused(server):
    # httpx would open only a hundred streams on one connection.
    http, ids = h2.connection.H2Connection(), range(1, 2001, 2)
    head = [
        (":method", "POST"),
        (":scheme", "http"),
        (":authority", "localhost"),
        (":path", "/query-stream"),
    ]
    url = httpx.URL(server.url)
    with socket.create_connection((url.host, url.port), timeout=90) as wire:

        def frames(count):
            data, unended = [], defaultdict(bytes)
            while len(data) < count:
                wire.sendall(http.data_to_send())
                for event in http.receive_data(wire.recv(1 << 16)):
                    if isinstance(event, h2.events.DataReceived):
                        http.acknowledge_received_data(
                            event.flow_controlled_length, event.stream_id
                        )
                        unended[event.stream_id] += event.data
                        if event.data.endswith(b"\n"):
                            data.append(json.loads(unended.pop(event.stream_id)))
            return data

        http.initiate_connection()
        for stream in ids:
            http.send_headers(stream, head)
            http.send_data(stream, json.dumps({"sql": PUSH}).encode(), end_stream=True)
        assert len({header["queryId"] for header in frames(len(ids))}) == len(ids)
        with pytest.raises(Refused, match=r"429.*1000 queries open"):
            server.pull(PUSH)
        add_trips(server, ("Oslo", 1))
        assert frames(len(ids)) == [["Oslo", 1]] * len(ids)
        eventually_holds(server, "SELECT * FROM fares;", [["Oslo", 1]])

        http.reset_stream(ids[0])
        wire.sendall(http.data_to_send())
        eventually(lambda: len(push_queries(server)), len(ids) - 1)


def test_a_body_past_its_limit_is_refused_and_rows_have_no_limit(server, client):
    megabyte = b" " * (1 << 20)
    for path, limit in [("/ksql", 16), ("/query", 16), ("/modules", 32)]:
        for length in [{}, {"content-length": str(limit * len(megabyte) + 1)}]:
            answer = client.post(path, content=iter([megabyte] * limit + [b" "]), headers=length)
            assert (code(answer), f"{limit} MiB" in answer.text) == (41300, True)
    padded = iter([b'{"ksql": "SHOW TABLES;"}', *[megabyte] * 15])
    assert client.post("/ksql", content=padded).status_code == 200

    row = json.dumps({"city": "x" * 100_000}).encode() + b"\n"
    acks = client.post("/inserts-stream", content=iter([b'{"target": "trips"}\n', *[row] * 400]))
    assert acks.text.count('"ok"') == 400


@with_properties({"wasmill.max.connections": "4"})
def test_a_connection_past_the_limit_is_told_so(server):
    def connections():
        return re.search(r"^wasmill_http_connections (\d+)", first.get("/metrics").text, re.M)[1]

    with ExitStack() as stack:
        first, *others, surplus = [stack.enter_context(server.client(1)) for _ in range(5)]
        eventually(connections, "1")
        assert [other.get("/info").status_code for other in others] == [200] * 3
        assert code(surplus.get("/info")) == 42900
    eventually(lambda: server.pull("SELECT * FROM fares;"), [])


def test_a_client_that_sends_too_much_or_too_slowly_is_not_kept(server):
    url, head = httpx.URL(server.url), "POST /ksql HTTP/1.1\r\ncontent-length: 9\r\n"
    answers = {
        f"{head}\r\n{{": b"HTTP/1.1 408",
        f"GET /{'a' * 70_000} HTTP/1.1\r\n\r\n": b"HTTP/1.1 414",
        "": b"",
    }
    with ExitStack() as stack:
        wires = [
            stack.enter_context(socket.create_connection((url.host, url.port), timeout=90))
            for _ in answers
        ]
        for wire, request in zip(wires, answers, strict=True):
            wire.sendall(request.encode())
        assert [wire.recv(12) for wire in wires] == list(answers.values())
