"""Sends an hour of voltage readings from 100 machines to Kafka: produce.py [HOST:PORT]"""

import json
import random
import sys
import time

from confluent_kafka import KafkaError, Message, Producer

MACHINES, MINUTES = 100, 60
# Volts that are added to a machine's reading at a minute.
FAULTS = {("machine-017", 41): -40, ("machine-042", 50): 35, ("machine-099", 59): -230}


def check(error: KafkaError | None, _: Message) -> None:
    if error:
        sys.exit(f"error: a reading was not delivered: {error}")


def main(brokers: str = "localhost:9092") -> None:
    producer = Producer(
        {"bootstrap.servers": brokers, "enable.idempotence": True, "compression.type": "snappy"}
    )
    noise, start = random.Random(1), (int(time.time()) // 60 - MINUTES) * 60_000
    for minute in range(MINUTES):
        for machine in (f"machine-{number:03}" for number in range(MACHINES)):
            volts = 230 + noise.uniform(-3, 3) + FAULTS.get((machine, minute), 0)
            reading = {"machine": machine, "minute": minute, "volts": round(volts, 1)}
            taken_at = start + minute * 60_000
            producer.produce(
                "voltage-reading",
                json.dumps(reading),
                machine,
                timestamp=taken_at,
                on_delivery=check,
            )
    producer.flush()


if __name__ == "__main__":
    main(*sys.argv[1:])
