"""Lists a topic with the librdkafka of confluent-kafka, which unlike Debian's has OAuth."""

import sys

from confluent_kafka.admin import AdminClient


def main(address: str, topic: str, seconds: str, *settings: str) -> None:
    admin = AdminClient(dict(s.split("=", 1) for s in (f"bootstrap.servers={address}", *settings)))
    for partition in admin.list_topics(topic, timeout=int(seconds)).topics[topic].partitions.values():
        print(f"partition {partition.id}, leader {partition.leader}")


if __name__ == "__main__":
    main(*sys.argv[1:])
