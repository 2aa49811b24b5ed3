"""Servers of one service on a broker that a whole file of tests shares."""

import json
import uuid
from contextlib import ExitStack

import pytest
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    ConfigSource,
)

from checks import eventually
from rig.broker import TIMEOUT, Broker
from rig.server import Refused, Server
from rig.waiting import attempts

SESSION_TIMEOUT = "3000"


class Service:
    """Starts servers that form one cluster, and looks at them as an operator would."""

    def __init__(self, folder, broker, stack):
        self.id = f"{uuid.uuid4().hex[:8]}_"
        self.broker = broker
        self.admin = AdminClient({"bootstrap.servers": broker.address})
        self.servers = []
        self._folder, self._stack = folder, stack

    def add(self, kind=Server, properties=None):
        properties = {
            "ksql.service.id": self.id,
            "wasmill.cluster.session.timeout.ms": SESSION_TIMEOUT,
            **(properties or {}),
        }
        server = kind(self._folder / f"server-{len(self.servers)}", self.broker, properties)
        self.servers.append(server)
        return self._stack.enter_context(server)

    def topics(self):
        return {name for name in self.broker.topics() if not name.startswith("__")}

    def create(self, topic, partitions, settings):
        self.broker.create_topic(topic, partitions)
        self.configure(topic, settings)

    def configure(self, topic, settings):
        """Changes some of a topic's settings, and returns once the broker shows that."""
        settings = {name: str(value) for name, value in settings.items()}
        entries = [
            ConfigEntry(*each, incremental_operation=AlterConfigOpType.SET)
            for each in settings.items()
        ]
        if entries:
            resource = ConfigResource("topic", topic, incremental_configs=entries)
            self.admin.incremental_alter_configs([resource])[resource].result(TIMEOUT)
        eventually(lambda: settings.items() <= self.own_settings(topic).items(), True)

    def own_settings(self, topic):
        """Returns the settings that a topic has in place of the broker's defaults."""
        [answer] = self.admin.describe_configs([ConfigResource("topic", topic)]).values()
        own = ConfigSource.DYNAMIC_TOPIC_CONFIG.value
        return {name: it.value for name, it in answer.result(TIMEOUT).items() if it.source == own}

    def delete(self, *topics):
        self.broker.delete_topics(list(topics))

    def produce(self, topic, records, **settings):
        """Writes (key, value) pairs, each value as JSON unless it is bytes."""
        producer = self.broker.producer(settings)
        for key, value in records:
            producer.produce(topic, value if isinstance(value, bytes) else json.dumps(value), key)
        assert producer.flush(TIMEOUT) == 0


@pytest.fixture(scope="module")
def shared_broker(tmp_path_factory):
    settings = {"group.min.session.timeout.ms": SESSION_TIMEOUT}
    with Broker(tmp_path_factory.mktemp("kafka"), settings) as broker:
        yield broker


@pytest.fixture
def service(shared_broker, tmp_path):
    with ExitStack() as stack:
        service = Service(tmp_path, shared_broker, stack)
        yield service
    for server in service.servers:
        # pytest shows this only for a test that failed.
        print(server.url, server.log.read_text(), sep="\n")
    if topics := service.topics():
        service.delete(*topics)


def explain(server, query):
    [answer] = server.ksql(f"EXPLAIN {query};")
    return answer["queryDescription"]


def await_rebuilt(server, query):
    """A statement that starts a rebuild can answer before that has ended."""
    eventually(lambda: explain(server, query)["rebuild"], None)


def hosts(server, query):
    """Returns the server of each of a query's tasks, or None for one that is not running."""
    tasks = explain(server, query)["tasks"]
    return [task["server"] if task["state"] == "RUNNING" else None for task in tasks]


def bystander(servers, query):
    """Waits for one of two servers to run a query's only task, and returns the other."""
    for _ in attempts("the task to run"):
        [host] = hosts(servers[0], query)
        if host:
            break
    return next(server for server in servers if server.url != host)


def cause(server, query):
    """Waits for a query to stop in ERROR, and returns why it did."""
    shown = {}

    def state():
        # A second look could find no error, as a task that the group moves starts afresh.
        shown.update(explain(server, query))
        return shown["state"]

    eventually(state, "ERROR")
    [error] = shown["queryErrors"]
    return error["errorMessage"]


def outcome(server, statement):
    """Returns None if a statement succeeds, and else the refusal's message."""
    try:
        server.ksql(statement)
    except Refused as refusal:
        return json.loads(refusal.body)["message"]
    return None
