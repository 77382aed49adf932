import java.io.FileInputStream;
import java.util.Properties;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.common.errors.UnsupportedByAuthenticationException;

/** Connects with each file of client properties, and prints the user that the broker took it for. */
public class WhoAmI {
  public static void main(String[] files) throws Exception {
    java.io.PrintStream out = new java.io.PrintStream(System.out, true, "UTF-8");
    for (String file : files) {
      Properties properties = new Properties();
      try (FileInputStream in = new FileInputStream(file)) {
        properties.load(in);
      }
      try (Admin admin = Admin.create(properties)) {
        out.println("user " + admin.createDelegationToken().delegationToken().get().tokenInfo().owner().getName());
      } catch (Exception failure) {
        boolean byToken = failure.getCause() instanceof UnsupportedByAuthenticationException;
        out.println(byToken ? "holder of a token" : "refused " + String.valueOf(failure).replace('\n', ' '));
      }
    }
  }
}
