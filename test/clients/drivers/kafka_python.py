"""The driver for kafka-python."""

import signal
import sys
import threading

from kafka import KafkaConsumer, KafkaProducer


def produce(brokers: list[str], topic: str) -> None:
    producer = KafkaProducer(bootstrap_servers=brokers, acks="all")
    sent = [
        producer.send(topic, value.encode(), partition=int(partition))
        for partition, value in map(str.split, sys.stdin)
    ]
    for result in sent:
        result.get()
    producer.close()


def consume(brokers: list[str], topic: str, group: str, name: str) -> None:
    stopped = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopped.set())
    consumer = KafkaConsumer(
        topic,
        bootstrap_servers=brokers,
        group_id=group,
        client_id=name,
        auto_offset_reset="earliest",
        enable_auto_commit=False,
        session_timeout_ms=120_000,
        heartbeat_interval_ms=500,
    )
    while not stopped.is_set():
        batches = consumer.poll(timeout_ms=1000)
        for batch in batches.values():
            for record in batch:
                print(f"record {record.partition} {record.offset} {record.value.decode()}", flush=True)
        if batches:
            consumer.commit()
    consumer.close()


action, bootstrap, *args = sys.argv[1:]
{"produce": produce, "consume": consume}[action](bootstrap.split(","), *args)
