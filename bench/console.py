"""Measures how smoothly the console shows 10,000 rows a second."""

import math
import time
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlencode

from playwright.sync_api import Browser, expect

from rig.browser import chromium
from rig.server import Server

RATE, SECONDS, BATCHES_A_SECOND = 10_000, 10, 20
# All but one in a hundred frames must come within this many milliseconds of the one before.
TARGET = 50

STREAM = """CREATE STREAM readings (sensor INT KEY, site INT, celsius DOUBLE, note STRING)
    WITH (KAFKA_TOPIC = 'readings', FORMAT = 'JSON', PARTITIONS = 1);
    CREATE TABLE latest (sensor INT PRIMARY KEY, site INT, celsius DOUBLE, note STRING)
    WITH (KAFKA_TOPIC = 'readings', FORMAT = 'JSON');"""
VIEWS = {
    "A stream's rows": {"sql": "SELECT ROWTIME, * FROM readings EMIT CHANGES;"},
    "A table of 5,000 keys": {"sql": "SELECT * FROM latest EMIT CHANGES;"},
    "A chart of 10 lines": {
        "sql": "SELECT ROWTIME, * FROM readings EMIT CHANGES;",
        "view": "chart",
        "key": "SITE",
    },
}
NOTE_FRAMES = """() => {
    const note = (time) => (frameTimes.push(time), requestAnimationFrame(note));
    window.frameTimes = [];
    requestAnimationFrame(note);
}"""


def feed(server: Server) -> None:
    size, began = RATE // BATCHES_A_SECOND, time.monotonic()
    for batch in range(SECONDS * BATCHES_A_SECOND):
        rows: list[dict[str, object]] = [
            {
                "sensor": n % 5000,
                "site": n % 10,
                "celsius": math.sin(n / 5000) + n % 10,
                "note": "ok",
            }
            for n in range(batch * size, (batch + 1) * size)
        ]
        time.sleep(max(0, began + batch / BATCHES_A_SECOND - time.monotonic()))
        server.insert("READINGS", rows)


def measure(browser: Browser, server: Server, name: str) -> bool:
    """Prints a view's row of the table, and returns whether it meets the target."""
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    page.goto(f"{server.url}/#/query?{urlencode(VIEWS[name] | {'from': 'now'})}")
    expect(page.locator(".status")).to_contain_text("Live", timeout=60_000)
    tools = page.context.new_cdp_session(page)
    tools.send("Performance.enable")

    def metric(name: str) -> float:
        metrics = tools.send("Performance.getMetrics")["metrics"]
        return next(float(it["value"]) for it in metrics if it["name"] == name)

    page.evaluate(NOTE_FRAMES)
    began, busy = time.monotonic(), metric("ThreadTime")
    feed(server)
    expect(page.locator(".status")).to_contain_text(f"{RATE * SECONDS:,} received", timeout=60_000)
    seconds, busy = time.monotonic() - began, metric("ThreadTime") - busy
    times = page.evaluate("frameTimes")
    gaps = sorted(after - before for before, after in pairwise(times))
    slow = float(gaps[len(gaps) * 99 // 100])
    tools.send("HeapProfiler.collectGarbage")
    heap = metric("JSHeapUsedSize") / 2**20
    page.close()
    print(
        f"{name:<24}{RATE * SECONDS / seconds:>12,.0f}{len(times) / seconds:>12.0f}"
        f"{slow:>16.0f}{busy / seconds:>14.0%}{heap:>12.0f}"
    )
    return slow <= TARGET


def console() -> bool:
    """Prints the table, and returns whether the target is met."""
    # With no cache, every update of the table is sent.
    properties = {"cache.max.bytes.buffering": "0"}
    with (
        TemporaryDirectory() as folder,
        Server(Path(folder), None, properties) as server,
        chromium() as browser,
    ):
        server.ksql(STREAM)
        print(
            f"{'rows/s':>36}{'frames/s':>12}{'p99 frame (ms)':>16}"
            f"{'thread busy':>14}{'heap (MiB)':>12}"
        )
        met = [measure(browser, server, name) for name in VIEWS]
    return all(met)
