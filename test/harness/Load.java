import java.util.Map;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Load BOOTSTRAP TOPIC PARTITIONS PAUSE_MS writes 0, 1, 2, ... to each partition until it is
 * killed, and prints "partition value offset" for each acknowledgement. Idempotence and acks=all
 * are the producer's defaults.
 */
public class Load {
    public static void main(String[] args) throws InterruptedException {
        Map<String, Object> settings = Map.of("bootstrap.servers", args[0], "request.timeout.ms", 3000);
        try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
            for (long value = 0; ; value++) {
                for (int partition = 0; partition < Integer.parseInt(args[2]); partition++) {
                    String sent = partition + " " + value;
                    producer.send(
                        new ProducerRecord<>(args[1], partition, null, Long.toString(value)),
                        (stored, failure) -> System.out.println(sent + " " + (failure == null ? stored.offset() : failure)));
                }
                Thread.sleep(Long.parseLong(args[3]));
            }
        }
    }
}
