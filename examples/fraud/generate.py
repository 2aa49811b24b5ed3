"""Writes payments.jsonl and beats.jsonl: an ordinary hour, with a case planted for each rule."""

import json
import random
from pathlib import Path

START = 1_767_225_600_000  # 2026-01-01T00:00:00Z
LISBON, BERLIN = (38.72, -9.14), (52.52, 13.40)
noise = random.Random(1)


def payment(minute, card, place=LISBON, **unusual):
    return {
        "card": card,
        "amount": round(noise.uniform(5, 120), 2),
        "approved": True,
        "email": f"{card}@example.com",
        "ip": f"192.0.2.{noise.randrange(256)}",
        "latitude": round(place[0] + noise.gauss(0, 0.02), 3),
        "longitude": round(place[1] + noise.gauss(0, 0.02), 3),
        "paid_at": START + minute * 60_000,
    } | unusual


def payments():
    for minute in range(60):
        yield payment(minute, noise.choice(["ana", "bea", "caio", "duda", "eva", "filipe"]))
    for minute in (5, 6, 8):
        yield payment(minute, "ana", amount=1.0, approved=False)
    yield payment(9, "ana", amount=1800.0)
    for minute in range(12, 18):
        yield payment(minute, "bea", approved=False)
    yield payment(21, "caio", ip="203.0.113.77")
    yield payment(27, "duda", amount=950.0, email="x7@eu.Trash-Mail.example")
    yield payment(59, "eva", BERLIN)
    # These come close, and must raise nothing.
    for minute in (30, 31, 32):
        yield payment(minute, "filipe", amount=2.0, approved=False)
    yield payment(45, "filipe", amount=700.0, ip="198.51.100.9", email="tempmail.fan@example.com")


def beats():
    opened = {"airport": range(40, 48), "bakery": range(10, 12), "cinema": []}
    for minute in range(60):
        for terminal, minutes in opened.items():
            if not (terminal == "cinema" and 30 < minute < 50):
                sent_at = START + minute * 60_000
                yield {"terminal": terminal, "is_open": minute in minutes, "sent_at": sent_at}


def write(name, rows):
    Path(__file__).with_name(name).write_text("".join(json.dumps(row) + "\n" for row in rows))


write("payments.jsonl", sorted(payments(), key=lambda row: row["paid_at"]))
write("beats.jsonl", beats())
