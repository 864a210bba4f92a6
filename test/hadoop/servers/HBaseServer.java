import java.io.File;
import java.net.InetSocketAddress;
import java.util.stream.StreamSupport;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.CellUtil;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.LocalHBaseCluster;
import org.apache.hadoop.hbase.NamespaceDescriptor;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.ResultScanner;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;
import org.apache.hadoop.hbase.filter.FirstKeyOnlyFilter;
import org.apache.hadoop.hbase.security.access.Permission;
import org.apache.hadoop.hbase.security.access.UserPermission;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.zookeeper.server.ServerCnxnFactory;
import org.apache.zookeeper.server.ZooKeeperServer;

/** ZooKeeper, a master and a region server, and HBase's own client, which takes the tests' commands over HTTP. */
public final class HBaseServer {
  private static final Configuration SITE = HBaseConfiguration.create();

  private HBaseServer() {}

  /** Takes a directory for ZooKeeper, and the port for commands. The rest is in hbase-site.xml. */
  public static void main(String[] args) throws Exception {
    File data = new File(args[0]);
    int zooKeeperPort = SITE.getInt("hbase.zookeeper.property.clientPort", 0);
    ServerCnxnFactory.createFactory(new InetSocketAddress("127.0.0.1", zooKeeperPort), 0)
        .startup(new ZooKeeperServer(data, data, 10_000));
    LocalHBaseCluster cluster = new LocalHBaseCluster(SITE, 1, 1);
    cluster.startup();
    while (cluster.getActiveMaster() == null || !cluster.getActiveMaster().isInitialized()) Thread.sleep(100);

    Connection client = ConnectionFactory.createConnection(SITE);
    Commands.serve(args[1], words -> run(client, words));
  }

  private static String run(Connection client, String[] words) throws Exception {
    if (words[0].equals("gateway")) return startGateway(words);
    TableName name = TableName.valueOf(words[1]);
    try (Admin admin = client.getAdmin(); Table table = client.getTable(name)) {
      switch (words[0]) {
        case "scan": return scan(table);
        case "count": return count(table);
        case "describe": return admin.tableExists(name) ? admin.getDescriptor(name).toString() : "";
        case "namespace": admin.createNamespace(NamespaceDescriptor.create(words[1]).build()); break;
        case "create":
          admin.createTable(TableDescriptorBuilder.newBuilder(name)
              .setColumnFamily(ColumnFamilyDescriptorBuilder.of(words[2])).build());
          break;
        case "allow-writes":
          Permission writing = Permission.newBuilder(name).withActions(Permission.Action.WRITE).build();
          admin.grant(new UserPermission(words[2], writing), false);
          break;
        case "disable": admin.disableTable(name); break;
        case "drop": admin.disableTable(name); admin.deleteTable(name); break;
        case "put":
          table.put(new Put(Bytes.toBytes(words[2])).addColumn(
              Bytes.toBytes(words[3]), Bytes.toBytes(words[4]), Long.parseLong(words[6]), Bytes.toBytes(words[5])));
          break;
        default: throw new IllegalArgumentException(words[0]);
      }
    }
    return "";
  }

  /** Takes the version of the Thrift API, and then settings as KEY=VALUE. */
  private static String startGateway(String[] words) throws InterruptedException {
    Configuration own = new Configuration(SITE);
    for (int at = 2; at < words.length; at++) own.set(words[at].split("=")[0], words[at].split("=")[1]);
    org.apache.hadoop.hbase.thrift.ThriftServer gateway = words[1].equals("1")
        ? new org.apache.hadoop.hbase.thrift.ThriftServer(own)
        : new org.apache.hadoop.hbase.thrift2.ThriftServer(own);
    Thread serving = new Thread(() -> {
      try {
        gateway.run();
      } catch (Exception error) {
        error.printStackTrace();
      }
    });
    serving.start();
    while (gateway.getTserver() == null && (gateway.getHttpServer() == null || !gateway.getHttpServer().isStarted())) {
      if (!serving.isAlive()) throw new IllegalStateException("The gateway did not start.");
      Thread.sleep(20);
    }
    return "";
  }

  private static String count(Table table) throws Exception {
    try (ResultScanner rows = table.getScanner(new Scan().setFilter(new FirstKeyOnlyFilter()))) {
      return Long.toString(StreamSupport.stream(rows.spliterator(), false).count());
    }
  }

  private static String scan(Table table) throws Exception {
    StringBuilder lines = new StringBuilder();
    try (ResultScanner rows = table.getScanner(new Scan())) {
      for (Result row : rows) {
        for (Cell cell : row.rawCells()) {
          Commands.appendCell(lines, cell.getTimestamp(),
              row.getRow(), CellUtil.cloneFamily(cell), CellUtil.cloneQualifier(cell), CellUtil.cloneValue(cell));
        }
      }
    }
    return lines.toString();
  }
}
