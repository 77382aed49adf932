// The driver for kafkajs.
"use strict";

const { readFileSync } = require("node:fs");
const { Kafka, logLevel } = require("kafkajs");

/** @param {string[]} brokers @param {string} topic @returns {Promise<void>} */
async function produce(brokers, topic) {
  const messages = readFileSync(0, "utf8").trim().split("\n").map((line) => {
    const [partition, value] = line.split(" ");
    return { partition: Number(partition), value };
  });
  const producer = new Kafka({ brokers, logLevel: logLevel.ERROR }).producer();
  await producer.connect();
  await producer.send({ topic, messages });
  await producer.disconnect();
}

/**
 * @param {string[]} brokers @param {string} topic @param {string} groupId
 * @param {string} clientId @returns {Promise<void>}
 */
async function consume(brokers, topic, groupId, clientId) {
  const consumer = new Kafka({ brokers, clientId, logLevel: logLevel.WARN })
    .consumer({ groupId, sessionTimeout: 120000, heartbeatInterval: 500, maxWaitTimeInMs: 500 });
  process.on("SIGTERM", () => consumer.disconnect());
  await consumer.connect();
  await consumer.subscribe({ topics: [topic], fromBeginning: true });
  // It commits by itself, after each batch.
  await consumer.run({
    eachMessage: async ({ partition, message }) => console.log(`record ${partition} ${message.offset} ${message.value}`),
  });
}

const [action, bootstrap, ...args] = process.argv.slice(2);
({ produce, consume })[action](bootstrap.split(","), ...args);
