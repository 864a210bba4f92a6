import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.util.Base64;

/** Takes the tests' commands over HTTP, with one word on each line. */
interface Commands {
  String run(String[] words) throws Exception;

  static void serve(String port, Commands commands) throws IOException {
    HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", Integer.parseInt(port)), 0);
    server.createContext("/", exchange -> {
      int status = 200;
      String answer;
      try {
        answer = commands.run(new String(exchange.getRequestBody().readAllBytes(), StandardCharsets.UTF_8).split("\n"));
      } catch (Exception error) {
        status = 500;
        answer = error.toString();
      }
      exchange.sendResponseHeaders(status, 0);
      exchange.getResponseBody().write(answer.getBytes(StandardCharsets.UTF_8));
      exchange.close();
    });
    server.start();
  }

  /** A cell's line: its row, family, qualifier and value in Base64, and its timestamp. */
  static void appendCell(StringBuilder lines, long timestamp, byte[]... parts) {
    for (byte[] part : parts) lines.append(Base64.getEncoder().encodeToString(part)).append(' ');
    lines.append(timestamp).append('\n');
  }
}
