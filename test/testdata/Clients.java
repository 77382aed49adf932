import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Future;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/**
 * Kafka's own clients, on records as lines of "topic partition offset timestamp key value
 * name=value...", where bytes are in hexadecimal or "null".
 *
 * <p>Clients write BOOTSTRAP CODEC... sends the lines of its input, with a codec for each partition.
 * Clients read BOOTSTRAP TOPIC... prints all that the topics hold.
 */
public class Clients {
    public static void main(String[] args) throws Exception {
        List<String> rest = List.of(args).subList(2, args.length);
        if (args[0].equals("write")) {
            write(args[1], rest);
        } else {
            read(args[1], rest);
        }
    }

    static void write(String bootstrap, List<String> codecs) throws Exception {
        List<ProducerRecord<byte[], byte[]>> records =
            new BufferedReader(new InputStreamReader(System.in)).lines().map(Clients::parse).toList();
        for (int partition = 0; partition < codecs.size(); partition++) {
            Map<String, Object> settings =
                Map.of("bootstrap.servers", bootstrap, "compression.type", codecs.get(partition), "linger.ms", 100);
            List<Future<RecordMetadata>> answers = new ArrayList<>();
            try (var producer = new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer())) {
                for (var record : records) {
                    if (record.partition() == partition) {
                        answers.add(producer.send(record));
                    }
                }
            }
            for (var answer : answers) {
                answer.get();
            }
        }
    }

    static ProducerRecord<byte[], byte[]> parse(String line) {
        String[] fields = line.split(" ", -1);
        var record = new ProducerRecord<>(
            fields[0], Integer.valueOf(fields[1]), Long.valueOf(fields[3]), bytes(fields[4]), bytes(fields[5]));
        for (int i = 6; i < fields.length; i++) {
            String[] header = fields[i].split("=", -1);
            record.headers().add(header[0], bytes(header[1]));
        }
        return record;
    }

    static void read(String bootstrap, List<String> topics) {
        Map<String, Object> settings = Map.of("bootstrap.servers", bootstrap);
        try (var consumer = new KafkaConsumer<>(settings, new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
            List<TopicPartition> partitions = topics.stream()
                .flatMap(topic -> consumer.partitionsFor(topic).stream())
                .map(info -> new TopicPartition(info.topic(), info.partition()))
                .toList();
            consumer.assign(partitions);
            consumer.seekToBeginning(partitions);
            Map<TopicPartition, Long> ends = consumer.endOffsets(partitions);
            while (partitions.stream().anyMatch(partition -> consumer.position(partition) < ends.get(partition))) {
                for (var record : consumer.poll(Duration.ofMillis(100))) {
                    var line = new StringBuilder(String.format("%s %d %d %d %s %s", record.topic(), record.partition(),
                        record.offset(), record.timestamp(), hex(record.key()), hex(record.value())));
                    for (Header header : record.headers()) {
                        line.append(' ').append(header.key()).append('=').append(hex(header.value()));
                    }
                    System.out.println(line);
                }
            }
        }
    }

    static byte[] bytes(String hex) {
        return hex.equals("null") ? null : HexFormat.of().parseHex(hex);
    }

    static String hex(byte[] bytes) {
        return bytes == null ? "null" : HexFormat.of().formatHex(bytes);
    }
}
