# Three ZooKeepers and three brokers: docker compose -f docker/compose.yaml up --wait
#
# Programs on this machine connect to localhost:9092, and other containers to
# broker1:19092. The console is at http://localhost:9980.
name: klamm

x-zookeeper: &zookeeper
  image: zookeeper:3.8
  restart: unless-stopped

x-zookeeper-settings: &zookeeper-settings
  ZOO_SERVERS: >-
    server.1=zookeeper1:2888:3888;zookeeper1:2181
    server.2=zookeeper2:2888:3888;zookeeper2:2181
    server.3=zookeeper3:2888:3888;zookeeper3:2181
  ZOO_ADMINSERVER_ENABLED: "false"

x-broker: &broker
  build:
    context: ..
    dockerfile: docker/Dockerfile
  depends_on: [zookeeper1, zookeeper2, zookeeper3]
  restart: unless-stopped
  stop_grace_period: 1m

x-broker-settings: &broker-settings
  KAFKA_ZOOKEEPER_CONNECT: zookeeper1:2181,zookeeper2:2181,zookeeper3:2181/kafka
  KAFKA_ZOOKEEPER_CONNECTION_TIMEOUT_MS: 60000
  KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INTERNAL:PLAINTEXT,HOST:PLAINTEXT
  KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
  KAFKA_DEFAULT_REPLICATION_FACTOR: 3
  KAFKA_MIN_INSYNC_REPLICAS: 2

services:
  zookeeper1:
    <<: *zookeeper
    environment:
      <<: *zookeeper-settings
      ZOO_MY_ID: 1
    volumes: ["zookeeper1:/data", "zookeeper1-log:/datalog"]

  zookeeper2:
    <<: *zookeeper
    environment:
      <<: *zookeeper-settings
      ZOO_MY_ID: 2
    volumes: ["zookeeper2:/data", "zookeeper2-log:/datalog"]

  zookeeper3:
    <<: *zookeeper
    environment:
      <<: *zookeeper-settings
      ZOO_MY_ID: 3
    volumes: ["zookeeper3:/data", "zookeeper3-log:/datalog"]

  broker1:
    <<: *broker
    environment:
      <<: *broker-settings
      KAFKA_BROKER_ID: 1
      KAFKA_ADVERTISED_LISTENERS: INTERNAL://broker1:19092,HOST://localhost:9092
      KAFKA_KLAMM_HTTP_LISTENER: 0.0.0.0:9980
    ports: ["127.0.0.1:9092:9092", "127.0.0.1:9980:9980"]
    volumes: ["broker1:/var/lib/kafka/data"]

  broker2:
    <<: *broker
    environment:
      <<: *broker-settings
      KAFKA_BROKER_ID: 2
      KAFKA_ADVERTISED_LISTENERS: INTERNAL://broker2:19093,HOST://localhost:9093
      KAFKA_KLAMM_HTTP_LISTENER: 0.0.0.0:9981
    ports: ["127.0.0.1:9093:9093", "127.0.0.1:9981:9981"]
    volumes: ["broker2:/var/lib/kafka/data"]

  broker3:
    <<: *broker
    environment:
      <<: *broker-settings
      KAFKA_BROKER_ID: 3
      KAFKA_ADVERTISED_LISTENERS: INTERNAL://broker3:19094,HOST://localhost:9094
      KAFKA_KLAMM_HTTP_LISTENER: 0.0.0.0:9982
    ports: ["127.0.0.1:9094:9094", "127.0.0.1:9982:9982"]
    volumes: ["broker3:/var/lib/kafka/data"]

volumes:
  zookeeper1:
  zookeeper1-log:
  zookeeper2:
  zookeeper2-log:
  zookeeper3:
  zookeeper3-log:
  broker1:
  broker2:
  broker3:
