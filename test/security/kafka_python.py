"""Logs in as a client that takes the broker for Kafka 0.10, so it sends bare SASL tokens."""

import sys

from kafka import KafkaProducer


def main(address: str, authority: str, mechanism: str, user: str, password: str, topic: str) -> None:
    producer = KafkaProducer(
        bootstrap_servers=address,
        api_version=(0, 10, 2),
        enable_idempotence=False,
        security_protocol="SASL_SSL",
        ssl_cafile=authority,
        sasl_mechanism=mechanism,
        sasl_plain_username=user,
        sasl_plain_password=password,
    )
    producer.send(topic, mechanism.encode()).get(timeout=60)
    producer.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
