import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.Future;
import java.util.regex.Pattern;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.MemberToRemove;
import org.apache.kafka.clients.admin.RemoveMembersFromConsumerGroupOptions;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.errors.WakeupException;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;
import sun.misc.Signal;

/**
 * The driver for Kafka's own client. A topic that starts with ^ is a pattern.
 * A consumer ends by printing "received NODE BYTES" for each connection.
 * There is one more action: remove BOOTSTRAP GROUP INSTANCE.
 */
public class Driver {
    public static void main(String[] args) throws Exception {
        Properties settings = new Properties();
        settings.put("bootstrap.servers", args[1]);
        for (String arg : args) {
            String[] setting = arg.split("=", 2);
            if (setting.length == 2) {
                settings.put(setting[0], setting[1]);
            }
        }
        switch (args[0]) {
            case "produce" -> produce(settings, args[2]);
            case "consume" -> consume(settings, args[2], args[3], args[4]);
            case "remove" -> remove(settings, args[2], args[3]);
            default -> throw new IllegalArgumentException(args[0]);
        }
    }

    private static void produce(Properties settings, String topic) throws Exception {
        try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
            List<Future<?>> sent = new ArrayList<>();
            new BufferedReader(new InputStreamReader(System.in)).lines().map(line -> line.split(" ")).forEach(
                words -> sent.add(producer.send(new ProducerRecord<>(topic, Integer.valueOf(words[0]), null, words[1]))));
            for (Future<?> result : sent) {
                result.get();
            }
        }
    }

    private static void consume(Properties settings, String topic, String group, String name) {
        settings.put("group.id", group);
        settings.put("client.id", name);
        settings.put("auto.offset.reset", "earliest");
        settings.put("enable.auto.commit", "false");
        settings.put("session.timeout.ms", "120000");
        settings.put("heartbeat.interval.ms", "500");
        try (var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
            Signal.handle(new Signal("TERM"), signal -> consumer.wakeup());
            if (topic.startsWith("^")) {
                consumer.subscribe(Pattern.compile(topic));
            } else {
                consumer.subscribe(List.of(topic));
            }
            printUntilStopped(consumer);
            consumer.metrics().forEach((metric, bytes) -> {
                if (metric.name().equals("incoming-byte-total") && metric.tags().containsKey("node-id")) {
                    System.out.println("received " + metric.tags().get("node-id") + " " + bytes.metricValue());
                }
            });
        }
    }

    private static void printUntilStopped(KafkaConsumer<String, String> consumer) {
        try {
            while (true) {
                ConsumerRecords<String, String> records = consumer.poll(Duration.ofSeconds(1));
                records.forEach(r -> System.out.println("record " + r.partition() + " " + r.offset() + " " + r.value()));
                if (!records.isEmpty()) {
                    consumer.commitSync();
                }
            }
        } catch (WakeupException stopped) {
            // SIGTERM.
        }
    }

    private static void remove(Properties settings, String group, String instance) throws Exception {
        try (Admin admin = Admin.create(settings)) {
            var members = new RemoveMembersFromConsumerGroupOptions(List.of(new MemberToRemove(instance)));
            admin.removeMembersFromConsumerGroup(group, members).all().get();
        }
    }
}
