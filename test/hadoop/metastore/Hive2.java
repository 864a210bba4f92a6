import java.net.InetSocketAddress;
import org.apache.hadoop.hive.conf.HiveConf;
import org.apache.hadoop.hive.metastore.HiveMetaStore;
import org.apache.hadoop.hive.metastore.MetaStoreUtils;
import org.apache.hadoop.hive.metastore.RetryingHMSHandler;
import org.apache.hadoop.hive.metastore.api.ThriftHiveMetastore;
import org.apache.hadoop.hive.metastore.txn.TxnDbUtil;
import org.apache.hadoop.hive.shims.ShimLoader;
import org.apache.thrift.server.TThreadPoolServer;
import org.apache.thrift.transport.TServerSocket;

/** Serves Hive 2.3's metastore with Kerberos. Its own main would listen on every interface. */
public class Hive2 {
  public static void main(String[] arguments) throws Exception {
    var conf = new HiveConf();
    var sasl = ShimLoader.getHadoopThriftAuthBridge().createServer(
        conf.get("hive.metastore.kerberos.keytab.file"), conf.get("hive.metastore.kerberos.principal"));
    TxnDbUtil.prepDb(conf);
    var handler = RetryingHMSHandler.getProxy(conf, new HiveMetaStore.HMSHandler("test", conf, false), false);
    var socket = new TServerSocket(new InetSocketAddress("127.0.0.1", Integer.parseInt(arguments[0])));
    new TThreadPoolServer(new TThreadPoolServer.Args(socket)
        .transportFactory(sasl.createTransportFactory(MetaStoreUtils.getMetaStoreSaslProperties(conf)))
        .processor(sasl.wrapProcessor(new ThriftHiveMetastore.Processor<>(handler)))).serve();
  }
}
