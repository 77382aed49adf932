"""The driver for librdkafka, through confluent-kafka."""

import signal
import sys
import threading

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer


def check(error: KafkaError | None, _: Message) -> None:
    if error:
        raise KafkaException(error)


def produce(settings: dict[str, str], topic: str) -> None:
    producer = Producer(settings)
    for line in sys.stdin:
        partition, value = line.split()
        producer.produce(topic, value, partition=int(partition), on_delivery=check)
    producer.flush()


def consume(settings: dict[str, str], topic: str, group: str, name: str) -> None:
    stopped = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopped.set())
    consumer = Consumer(settings | {
        "group.id": group,
        "client.id": name,
        "auto.offset.reset": "earliest",
        "enable.auto.commit": "false",
        "session.timeout.ms": "120000",
        "heartbeat.interval.ms": "500",
    })
    consumer.subscribe([topic])
    while not stopped.is_set():
        messages = consumer.consume(100, timeout=0.2)
        for message in messages:
            check(message.error(), message)
            print(f"record {message.partition()} {message.offset()} {message.value().decode()}", flush=True)
        if messages:
            consumer.commit(asynchronous=False)
    consumer.close()


action, bootstrap, *args = sys.argv[1:]
given = dict(arg.split("=", 1) for arg in args if "=" in arg)
{"produce": produce, "consume": consume}[action](
    given | {"bootstrap.servers": bootstrap}, *(arg for arg in args if "=" not in arg)
)
