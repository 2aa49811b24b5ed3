"""What an earlier release stored opens whole, and what a later one stored is refused clearly.

Each folder in stored/ is a sample: a data folder and a dump of the topics, as they were half way
through a story. Before a release that changes a format, add one by running this file's
`test_what_is_stored_now_opens` with NEW_SAMPLE set to its name. Never change one that is there.
"""

import gzip
import json
import os
import shutil
import tarfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from confluent_kafka import TopicCollection

from checks import eventually, register
from rig.broker import TIMEOUT
from rig.server import EARLIEST, Server
from segments import with_values
from service import cause, explain, outcome

STORED = Path(__file__).with_name("stored")
START = 1_767_225_600_000

# The rows of each half of the story, in the order in which they are inserted.
HALVES = [
    {
        "openings": [{"shop": "north", "town": "Oslo"}, {"shop": "south", "town": "Rome"}],
        "accounts": [{"account": "a", "shop": "north"}, {"account": "d", "shop": "north"}],
        "orders": [
            {"account": "a", "id": 1, "amount": 1.5},
            {"account": "a", "id": 5, "amount": 9.25},
            {"account": "d", "id": 2, "amount": 4},
        ],
        "payments": [{"account": "d", "id": 10}],
    },
    {
        "openings": [{"shop": "north", "town": "Oulu"}],
        "accounts": [{"account": "d", "shop": "south"}],
        "orders": [{"account": "a", "id": 3, "amount": 2}, {"account": "d", "id": 2, "amount": 1}],
        "payments": [{"account": "a", "id": 11}],
    },
]
AT_THE_END = {
    "totals": [
        ["a", 3, 12.75, 3.0, 9.25, [1, 5, 3], 3, [5, 3], 1, 3, (1 * 31 + 5) * 31 + 3],
        ["d", 2, 5.0, 2.0, 4.0, [2, 2], 1, [2, 2], 2, 2, 2 * 31 + 2],
    ],
    "hops": [
        [account, START + begin, START + begin + 20_000, n]
        for account, counts in {"a": [2, 3, 1], "d": [1, 2, 1]}.items()
        for begin, n in zip([-10_000, 0, 10_000], counts, strict=True)
    ],
    "visits": [["a", START, START + 10_000, 3], ["d", START, START + 10_000, 2]],
    "members": [["north", 1], ["south", 1]],
    "shops": [["north", "Oulu", START + 10_000], ["south", "Rome", START]],
    "towns": [["a", "Oulu"], ["d", "Rome"]],
    "sales": [["a", id, "north"] for id in [1, 3, 5]] + [["d", 2, "north"], ["d", 2, "south"]],
    "paid": [["a", id, 11] for id in [1, 3, 5]] + [["d", 2, 10]] * 2,
    "running": [
        ["a", 1, 1, 1, None],
        ["a", 3, 8, 5, 5],
        ["a", 5, 6, 5, 1],
        ["d", 2, 2, 2, None],
        ["d", 2, 4, 2, 2],
    ],
    "varieties": [["a", 3, 12.75], ["d", 1, 5.0]],
    "dearest": [["a", 5], ["d", 2]],
    "lasts": [["north", "a"], ["south", "d"]],
    "recent": [["a", 3], ["d", 2]],
}


def tell(server, half):
    for name, rows in HALVES[half].items():
        server.insert(name, [row | {"at": START + half * 10_000} for row in rows])


def results(server):
    return {name: sorted(server.pull(f"SELECT * FROM {name};")) for name in AT_THE_END}


def begin_story(server, module):
    """Tells the first half, and stops the server once every query has been through it."""
    for name in ["per_head", "tally"]:
        register(server, name, module)
    server.ksql((STORED / "statements.sql").read_text(), EARLIEST | {"wasmill.query.tasks": "2"})
    tell(server, 0)
    half_way = [2, 4, 2, 1, 2, 2, 3, 1, 3, 2, 2, 1, 2]
    eventually(lambda: [len(rows) for rows in results(server).values()], half_way)
    server.ksql("PAUSE totals;")
    server.process.terminate()
    assert server.process.wait(30) == 0


def finish_story(server):
    assert explain(server, "totals")["state"] == "PAUSED"
    server.ksql("RESUME totals;")
    tell(server, 1)
    eventually(lambda: results(server), AT_THE_END)


def incarnations(service, topics):
    """Returns the bytes by which a changelog knows each topic from a namesake."""
    described = service.admin.describe_topics(TopicCollection(list(topics)))
    ids = {name: done.result(TIMEOUT).topic_id for name, done in described.items()}
    return {name: f"{id.get_least_significant_bits() + (1 << 63):016x}" for name, id in ids.items()}


def dump_topics(service, file):
    def dump(name, incarnation):
        records = [
            [record.partition(), record.timestamp()[1], hexed(record.key()), hexed(record.value())]
            for record in service.broker.read(name)
            if not name.endswith("servers")
        ]
        if "-repartition-" in name:
            records = channel_records(service, name)
        partitions = len(service.broker.end_offsets(name))
        return name, {"partitions": partitions, "incarnation": incarnation, "records": records}

    known = incarnations(service, sorted(service.topics()))
    # To read a topic is mostly to wait, and there are dozens.
    with ThreadPoolExecutor(16) as pool:
        topics = dict(pool.map(dump, known, known.values()))
    file.write_bytes(gzip.compress(json.dumps({"service": service.id, "topics": topics}).encode()))


def channel_records(service, topic):
    """Tasks store offsets of these, so an empty piece of a message fills each gap."""
    by_place = {
        (record.partition(), record.offset()): [hexed(record.key()), hexed(record.value())]
        for record in service.broker.read(topic)
    }
    return [
        [partition, START, *by_place.get((partition, offset), ["0101", ""])]
        for partition, end in service.broker.end_offsets(topic).items()
        for offset in range(end)
    ]


def as_digits(incarnation):
    """Returns the same number as it stands in a channel's position, which is JSON."""
    return str(int(incarnation, 16) ^ (1 << 63)).encode().hex()


def hexed(data):
    return None if data is None else data.hex()


def load_topics(service, file):
    dump = json.loads(gzip.decompress(file.read_bytes()))
    service.id, topics = dump["service"], dump["topics"]
    for name, topic in topics.items():
        service.broker.create_topic(name, topic["partitions"])
    # A broker takes no id for a new topic, so the changelogs are told the new ones.
    renamed = {
        topics[name]["incarnation"]: new for name, new in incarnations(service, topics).items()
    }
    renamed |= {as_digits(old): as_digits(new) for old, new in renamed.items()}

    def restored(text):
        for old, new in renamed.items():
            text = text and text.replace(old, new)
        return None if text is None else bytes.fromhex(text)

    producer = service.broker.producer()
    for name, topic in topics.items():
        for partition, timestamp, key, value in topic["records"]:
            new = restored(value)
            if name.endswith("-changelog") and key.startswith("02") and value:
                # A number in JSON can change its length, which a segment states.
                new = with_values(bytes.fromhex(value), lambda each: restored(each.hex()))
            producer.produce(name, new, restored(key), partition, timestamp=timestamp)
    assert producer.flush(TIMEOUT) == 0


def pack_folder(folder, file):
    with tarfile.open(file, "w:gz") as archive:
        # RocksDB's diary is not data.
        archive.add(folder, ".", filter=lambda each: None if "/LOG" in each.name else each)


def open_sample(sample, service, tmp_path):
    server = Server(tmp_path / "reopened", None)
    shutil.unpack_archive(sample / "data.tar.gz", server.data_dir)
    with server:
        finish_story(server)
    load_topics(service, sample / "topics.json.gz")
    finish_story(service.add())


@pytest.mark.parametrize("sample", [file.parent.name for file in STORED.glob("*/data.tar.gz")])
def test_a_sample_opens_and_its_queries_go_on(sample, service, tmp_path):
    open_sample(STORED / sample, service, tmp_path)


def test_what_is_stored_now_opens(service, per_head_module, tmp_path):
    sample = STORED / name if (name := os.environ.get("NEW_SAMPLE")) else tmp_path / "sample"
    sample.mkdir()
    with Server(tmp_path / "embedded", None) as server:
        begin_story(server, per_head_module)
    pack_folder(server.data_dir, sample / "data.tar.gz")
    begin_story(service.add(), per_head_module)
    dump_topics(service, sample / "topics.json.gz")
    service.delete(*service.topics())
    open_sample(sample, service, tmp_path)


def test_a_later_format_is_refused(service):
    server = service.add()
    server.ksql("""
        CREATE STREAM notes (id INT) WITH (KAFKA_TOPIC = 'notes', FORMAT = 'JSON', PARTITIONS = 1);
        CREATE STREAM copies AS SELECT * FROM notes;
        PAUSE copies;
    """)
    [changelog] = [name for name in service.topics() if name.endswith("-changelog")]
    service.produce(changelog, [(b"\x03", b"")])
    server.ksql("RESUME copies;")
    assert "format version 3, which needs a newer wasmill" in cause(server, "copies")

    refusal = "format version 2, which needs a newer wasmill"
    service.produce(f"_wasmill-{service.id}catalog", [(b"\x02", b"")])
    assert refusal in outcome(server, "DROP STREAM copies;")
    eventually(lambda: "gives up its tasks" in server.log.read_text(), True)
    server.kill()
    with pytest.raises(RuntimeError, match=refusal):
        server.start()


def test_stored_frames_and_sessions_keep_their_order_under_an_earlier_clock(tmp_path):
    """stored/order.sql has the first half of this story."""
    server = Server(tmp_path, None)
    shutil.unpack_archive(STORED / "order-1.tar.gz", server.data_dir)
    taps = [
        # The second session is then merged with the stored one, by a row with no value.
        ("c", 1150, 2),
        ("c", 1075, None),
        ("a", 1055, 16),
        ("a", 1010, 32),
        ("a", 1101, 64),
        ("b", 1000, 4),
        ("b", 1050, 8),
    ]
    with server:
        server.insert("taps", [{"card": card, "at": at, "n": n} for card, at, n in taps])
        eventually(lambda: server.pull("SELECT * FROM visits;"), [["c", 1000, 1150, 1, 2]])
        eventually(
            lambda: server.pull("SELECT * FROM frames WHERE at BETWEEN 1001 AND 2000;"),
            [
                ["a", 1055, 28, 4, 12, 5, 6],
                ["a", 1010, 46, 2, 6, 4, 6],
                ["a", 1101, 112, 16, 48, 7, 8],
                ["b", 1050, 12, 4, 4, 2, 4],
            ],
        )
