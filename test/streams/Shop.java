import java.time.Duration;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.kstream.JoinWindows;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.TimeWindows;

/**
 * Joins orders with their payments, and counts each customer's sales by window.
 * It runs until it is stopped, or until Streams meets an error that it cannot retry.
 *
 * <p>Arguments: BOOTSTRAP GUARANTEE STATE_DIR
 */
public class Shop {
    private static final Duration WINDOW = Duration.ofSeconds(10);
    /** So long that no record is late, in whatever order the partitions are read. */
    private static final Duration GRACE = Duration.ofDays(1);

    public static void main(String[] args) {
        Properties settings = new Properties();
        settings.put("application.id", "shop");
        settings.put("bootstrap.servers", args[0]);
        settings.put("processing.guarantee", args[1]);
        settings.put("state.dir", args[2]);
        settings.put("num.stream.threads", "2");
        settings.put("default.key.serde", Serdes.StringSerde.class);
        settings.put("default.value.serde", Serdes.StringSerde.class);
        // Without a cache every step of a count is written, so a repeat shows.
        settings.put("statestore.cache.max.bytes", "0");
        settings.put("session.timeout.ms", "6000");
        settings.put("heartbeat.interval.ms", "500");
        // Longer than it takes to replace a dead broker.
        settings.put("transaction.timeout.ms", "20000");

        KafkaStreams streams = new KafkaStreams(topology(), settings);
        streams.setStateListener((now, before) -> {
            if (now == KafkaStreams.State.ERROR) {
                Runtime.getRuntime().halt(1);
            }
        });
        Runtime.getRuntime().addShutdownHook(new Thread(streams::close));
        streams.start();
    }

    private static Topology topology() {
        StreamsBuilder builder = new StreamsBuilder();
        KStream<String, String> customers = builder.stream("orders");
        KStream<String, String> amounts = builder.stream("payments");
        KStream<String, String> sales = customers.join(amounts,
            (customer, amount) -> customer + " paid " + amount,
            JoinWindows.ofTimeDifferenceAndGrace(WINDOW, GRACE));
        sales.to("sales");
        sales.groupBy((order, sale) -> sale.split(" ")[0]) // A new key, and so a repartition.
            .windowedBy(TimeWindows.ofSizeAndGrace(WINDOW, GRACE))
            .count()
            .toStream()
            .map((key, count) -> KeyValue.pair(key.key() + "@" + key.window().start(), count.toString()))
            .to("counts");
        return builder.build();
    }
}
