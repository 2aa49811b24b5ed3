"""Takes the pictures in docs/ of the console, on the sensors story with made-up readings."""

import math
import random
import time
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import expect

from rig.browser import chromium
from rig.machine import ROOT
from rig.server import Server

STORY = ROOT / "examples/sensors"
START = 1_748_757_600_000


def readings(minute: float, noise: random.Random) -> list[dict[str, object]]:
    """Three greenhouses warm up through a morning, and the vents of the second stay shut."""
    sun = math.sin(min(minute, 420) / 480 * math.pi / 1.3)
    stuck = 7.5 / (1 + math.exp((290 - minute) / 25))
    temperatures = [19 + 8 * sun + math.sin(minute / 23), 21.5 + 5 * sun + stuck, 16 + 6 * sun]
    return [
        {
            "sensor_id": sensor,
            "temperature": round(temperature + noise.gauss(0, 0.45), 1),
            "humidity": 0.0 if noise.random() < 0.02 else round(noise.gauss(60, 4), 1),
            "taken_at": START + int(minute * 60_000),
        }
        for sensor, temperature in enumerate(temperatures, 1)
    ]


def set_up(server: Server, noise: random.Random) -> None:
    script = (STORY / "sensors.sql").read_text().split("COPY")[0]
    server.ksql(script.replace("rule.wasm", server.upload(STORY / "rule.wasm")))
    server.insert("READINGS", [row for minute in range(400) for row in readings(minute, noise)])


def main() -> None:
    noise = random.Random(1)
    with (
        TemporaryDirectory() as folder,
        Server(Path(folder), None) as server,
        chromium() as browser,
    ):
        set_up(server, noise)
        page = browser.new_page(viewport={"width": 1280, "height": 720})
        page.goto(server.url)
        page.get_by_role("link", name="AVERAGES").click()
        page.get_by_role("button", name="Chart").click()
        page.get_by_label("Threshold").fill("30")
        page.get_by_label("Threshold").blur()
        expect(page.locator(".legend .above")).to_be_visible()
        page.mouse.move(0, 0)
        page.screenshot(path=ROOT / "docs/console-query.png")

        page.emulate_media(color_scheme="dark")
        page.get_by_role("link", name="Flows").click()
        page.get_by_role("button", name="Name").click()
        page.get_by_label("Name", exact=True).fill("Greenhouses")
        page.get_by_label("Description").fill("Five-minute averages, heat alerts and anomalies")
        page.get_by_role("button", name="Save").click()
        page.get_by_title("query CTAS_ALERTS").click()
        seconds, end = count(), time.monotonic() + 8
        while time.monotonic() < end:
            minutes = (400 + next(seconds) / 60 for _ in range(20))
            server.insert(
                "READINGS", [row for minute in minutes for row in readings(minute, noise)]
            )
        page.screenshot(path=ROOT / "docs/console-flows.png")


if __name__ == "__main__":
    main()
