import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.tools.ProducerPerformance;

/**
 * Kafka's own clients, in one JVM that stays warm from round to round. Each line
 * of input is a round, and is answered with "done RECORDS".
 */
public class Clients {
    public static void main(String[] args) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = input.readLine()) != null; ) {
            String[] words = line.split(" ");
            long amount = Long.parseLong(words[3]);
            long records = words[0].equals("perf-test")
                ? perfTest(words[1], words[2], amount)
                : flow(words[1], words[2], words[0], Duration.ofMillis(amount));
            System.out.println("done " + records);
        }
    }

    static long perfTest(String servers, String topic, long records) throws Exception {
        ProducerPerformance.main(new String[] {
            "--topic", topic, "--num-records", Long.toString(records), "--record-size", "100", "--throughput", "-1",
            "--producer-props", "bootstrap.servers=" + servers, "linger.ms=5",
        });
        return records;
    }

    /** Writes keyed records for a time, and returns once a consumer has read them all. */
    static long flow(String servers, String topic, String codec, Duration length) throws Exception {
        try (KafkaProducer<byte[], byte[]> producer = new KafkaProducer<>(
                 Map.<String, Object>of("bootstrap.servers", servers, "compression.type", codec, "linger.ms", "20", "enable.idempotence", "true"),
                 new ByteArraySerializer(), new ByteArraySerializer());
             KafkaConsumer<byte[], byte[]> consumer = new KafkaConsumer<>(
                 Map.<String, Object>of("bootstrap.servers", servers, "auto.offset.reset", "none", "fetch.max.wait.ms", "100"),
                 new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
            List<TopicPartition> partitions = producer.partitionsFor(topic).stream()
                .map(info -> new TopicPartition(topic, info.partition())).toList();
            consumer.assign(partitions);
            consumer.endOffsets(partitions).forEach(consumer::seek);

            AtomicLong total = new AtomicLong(Long.MAX_VALUE);
            CompletableFuture<Long> consumed = CompletableFuture.supplyAsync(() -> {
                long count = 0;
                while (count < total.get()) {
                    count += consumer.poll(Duration.ofMillis(10)).count();
                }
                return count;
            });
            total.set(produce(producer, topic, length));
            if (consumed.get() != total.get()) {
                throw new IllegalStateException("wrote " + total.get() + " records and read " + consumed.get());
            }
            return total.get();
        }
    }

    static long produce(KafkaProducer<byte[], byte[]> producer, String topic, Duration length) throws Exception {
        AtomicReference<Exception> failure = new AtomicReference<>();
        long sent = 0;
        for (long end = System.nanoTime() + length.toNanos(); System.nanoTime() < end; ) {
            for (int i = 0; i < 100; i++, sent++) {
                producer.send(new ProducerRecord<>(topic, KEYS[(int) (sent % KEYS.length)], VALUES[(int) (sent % VALUES.length)]),
                    (metadata, error) -> failure.compareAndSet(null, error));
            }
        }
        producer.flush();
        if (failure.get() != null) {
            throw failure.get();
        }
        return sent;
    }

    static final byte[][] KEYS = new byte[10_007][];
    /** JSON of about 200 bytes, which compresses as events usually do. */
    static final byte[][] VALUES = new byte[50_021][];

    static {
        Random random = new Random(1);
        for (int i = 0; i < KEYS.length; i++) {
            KEYS[i] = ("customer-" + i).getBytes(StandardCharsets.UTF_8);
        }
        for (int i = 0; i < VALUES.length; i++) {
            VALUES[i] = String.format(
                "{\"order\":\"%016x\",\"placed\":%d,\"status\":\"%s\",\"currency\":\"EUR\",\"total\":%d,"
                    + "\"items\":[{\"sku\":\"article-%d\",\"quantity\":%d}],\"warehouse\":\"north-%d\",\"express\":%b}",
                random.nextLong(), 1_700_000_000_000L + random.nextInt(1 << 30), List.of("placed", "paid", "shipped").get(random.nextInt(3)),
                random.nextInt(100_000), random.nextInt(5000), random.nextInt(9), random.nextInt(12), random.nextBoolean()
            ).getBytes(StandardCharsets.UTF_8);
        }
    }
}
