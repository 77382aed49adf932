import java.security.MessageDigest;
import java.time.Duration;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/** ReadAll BOOTSTRAP TOPIC ISOLATION prints the offset, time, key and value's SHA-256 of each record of partition 0. */
public class ReadAll {
    public static void main(String[] args) throws Exception {
        Map<String, Object> settings = Map.of("bootstrap.servers", args[0], "isolation.level", args[2], "auto.offset.reset", "none");
        var partition = new TopicPartition(args[1], 0);
        try (var consumer = new KafkaConsumer<>(settings, new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
            consumer.assign(List.of(partition));
            consumer.seek(partition, 0);
            long end = consumer.endOffsets(List.of(partition)).get(partition);
            while (consumer.position(partition) < end) {
                for (var record : consumer.poll(Duration.ofSeconds(1))) {
                    String digest = HexFormat.of().formatHex(MessageDigest.getInstance("SHA-256").digest(record.value()));
                    System.out.println(record.offset() + " " + record.timestamp() + " " + new String(record.key()) + " " + digest);
                }
            }
        }
    }
}
