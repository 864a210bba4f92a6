import java.io.File;
import java.net.InetSocketAddress;
import java.util.Map;
import org.apache.accumulo.core.client.Connector;
import org.apache.accumulo.core.client.Scanner;
import org.apache.accumulo.core.client.ZooKeeperInstance;
import org.apache.accumulo.core.client.security.tokens.PasswordToken;
import org.apache.accumulo.core.data.Key;
import org.apache.accumulo.core.data.Value;
import org.apache.accumulo.core.security.Authorizations;
import org.apache.accumulo.proxy.Proxy;
import org.apache.accumulo.server.init.Initialize;
import org.apache.accumulo.tserver.TabletServer;
import org.apache.zookeeper.server.ServerCnxnFactory;
import org.apache.zookeeper.server.ZooKeeperServer;

/**
 * ZooKeeper, a tablet server and the proxy, and Accumulo's own client, which takes the tests' commands over
 * HTTP. Accumulo's mini cluster is not used, since it binds every interface.
 */
public final class AccumuloServer {
  private static final String LOOPBACK = "127.0.0.1";

  private AccumuloServer() {}

  private interface Main {
    void run(String[] args) throws Exception;
  }

  /** Takes a directory, the ports for commands and for ZooKeeper, the instance's name and root's password. */
  public static void main(String[] args) throws Exception {
    File data = new File(args[0], "zookeeper");
    ServerCnxnFactory.createFactory(new InetSocketAddress(LOOPBACK, Integer.parseInt(args[2])), 0)
        .startup(new ZooKeeperServer(data, data, 10_000));
    new Initialize().execute(new String[] {"--instance-name", args[3], "--user", "root", "--password", args[4]});
    start(TabletServer::main, "--address", LOOPBACK);
    Connector client =
        new ZooKeeperInstance(args[3], LOOPBACK + ":" + args[2]).getConnector("root", new PasswordToken(args[4]));

    Commands.serve(args[1], words -> run(client, words));
    start(Proxy::main, "-p", new File(args[0], "proxy.properties").getPath());
  }

  private static void start(Main main, String... args) {
    new Thread(() -> {
      try {
        main.run(args);
      } catch (Exception error) {
        error.printStackTrace();
      }
    }).start();
  }

  private static String run(Connector client, String[] words) throws Exception {
    switch (words[0]) {
      case "scan": return scan(client, words[1], words.length > 2 ? new Authorizations(words[2].split(",")) : Authorizations.EMPTY);
      case "create": client.tableOperations().create(words[1]); break;
      case "drop": client.tableOperations().delete(words[1]); break;
      case "user": client.securityOperations().createLocalUser(words[1], new PasswordToken(words[2])); break;
      case "authorize":
        client.securityOperations().changeUserAuthorizations("root", new Authorizations(words[1].split(",")));
        break;
      default: throw new IllegalArgumentException(words[0]);
    }
    return "";
  }

  private static String scan(Connector client, String table, Authorizations labels) throws Exception {
    StringBuilder lines = new StringBuilder();
    try (Scanner cells = client.createScanner(table, labels)) {
      for (Map.Entry<Key, Value> cell : cells) {
        Key key = cell.getKey();
        Commands.appendCell(lines, key.getTimestamp(), key.getRowData().toArray(), key.getColumnFamilyData().toArray(),
            key.getColumnQualifierData().toArray(), cell.getValue().get());
      }
    }
    return lines.toString();
  }
}
