import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.lang.reflect.InvocationTargetException;
import java.nio.charset.StandardCharsets;
import org.apache.kafka.common.utils.Exit;

/**
 * Runs Kafka's own tools one after another in one JVM, since starting a JVM
 * costs far more than a command. Each line of input is a Call, in JSON, and is
 * answered by a line with its Result.
 */
public class ToolRunner {
    public record Call(String mainClass, String[] args, String stdin) {}

    public record Result(String stdout, String stderr, int code) {}

    private static final class Exited extends Error {}

    // The streams are set once, because Scala keeps the first that it sees.
    private static final ByteArrayOutputStream STDOUT = new ByteArrayOutputStream();
    private static final ByteArrayOutputStream STDERR = new ByteArrayOutputStream();
    private static Result result;

    public static void main(String[] args) throws Exception {
        BufferedReader calls = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        PrintStream results = new PrintStream(System.out, true, StandardCharsets.UTF_8);
        System.setOut(new PrintStream(STDOUT, true, StandardCharsets.UTF_8));
        System.setErr(new PrintStream(STDERR, true, StandardCharsets.UTF_8));
        Exit.setShutdownHookAdder((name, hook) -> {});
        Exit.setExitProcedure((status, message) -> {
            finish(status);
            throw new Exited();
        });
        ObjectMapper json = new ObjectMapper();
        for (String line = calls.readLine(); line != null; line = calls.readLine()) {
            run(json.readValue(line, Call.class));
            results.println(json.writeValueAsString(result));
        }
        System.exit(0);
    }

    private static void run(Call call) throws ReflectiveOperationException {
        result = null;
        STDOUT.reset();
        STDERR.reset();
        System.setIn(new ByteArrayInputStream(call.stdin().getBytes(StandardCharsets.UTF_8)));
        try {
            Class.forName(call.mainClass()).getMethod("main", String[].class).invoke(null, (Object) call.args());
            finish(0);
        } catch (InvocationTargetException thrown) {
            System.err.println(thrown.getCause());
            finish(1);
        }
    }

    /** Only the first exit counts: a tool may catch Exited and go on. */
    private static void finish(int status) {
        if (result == null) {
            result = new Result(STDOUT.toString(StandardCharsets.UTF_8), STDERR.toString(StandardCharsets.UTF_8), status);
        }
    }
}
