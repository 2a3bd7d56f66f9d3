import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintWriter;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.Collectors;

/**
 * Runs the programs of the differential test. It prints its port, and takes one program on each connection: a line of
 * settings, then a step on each line. It answers a step with a line for each thing seen, and then an empty line.
 */
public final class Interpreter {
    private static final int BACKLOG = 256;

    private final Map<String, Client> clients = new HashMap<>();
    private final Map<String, String> sent = new HashMap<>();
    private final Step settings;
    private final PrintWriter out;

    private Interpreter(Step settings, PrintWriter out) {
        this.settings = settings;
        this.out = out;
    }

    public static void main(String[] args) throws IOException {
        try (ServerSocket server = new ServerSocket(0, BACKLOG, InetAddress.getLoopbackAddress())) {
            System.out.println(server.getInetAddress().getHostAddress() + ":" + server.getLocalPort());
            while (true) {
                Socket socket = server.accept();
                new Thread(() -> serve(socket)).start();
            }
        }
    }

    private static void serve(Socket socket) {
        try (socket) {
            socket.setTcpNoDelay(true);
            var in = new BufferedReader(new InputStreamReader(socket.getInputStream(), StandardCharsets.UTF_8));
            var out = new PrintWriter(socket.getOutputStream(), false, StandardCharsets.UTF_8);
            Interpreter interpreter = new Interpreter(Step.parse(in.readLine()), out);
            in.lines().map(Step::parse).forEach(interpreter::answer);
        } catch (IOException e) {
            e.printStackTrace();
        }
    }

    private void answer(Step step) {
        try {
            perform(step);
        } catch (Exception e) {
            report(Map.of("error", e.getClass().getSimpleName(), "wording", String.valueOf(e.getMessage())));
        }
        out.println();
        out.flush();
    }

    private void perform(Step step) throws Exception {
        String id = settings.client() + step.client();
        Client client = clients.get(step.client());
        switch (step.verb()) {
            case "jms" -> clients.put(step.client(), new JmsClient(settings.get("openwire"), id, step, sent));
            case "stomp" -> clients.put(step.client(), new StompClient(settings.get("stomp"), id, step));
            case "take" -> take(client, step);
            case "browse" -> {
                client.perform(step);
                take(client, step);
            }
            default -> client.perform(step);
        }
    }

    /** Waits long for as many messages as the other broker gave, and briefly for more. */
    private void take(Client client, Step step) throws Exception {
        for (int n = 0; n < step.number("limit", Integer.MAX_VALUE); n++) {
            int wait = settings.number(n < step.number("await", 0) ? "patience" : "quiet", 0);
            Map<String, String> message = client.receive(step.get("as"), wait);
            if (message == null) {
                return;
            }
            report(message);
        }
    }

    private void report(Map<String, String> fields) {
        out.println(fields.entrySet().stream()
            .map(field -> (field.getKey() + "=" + field.getValue()).replaceAll("\\p{Cntrl}", "^"))
            .collect(Collectors.joining("\t")));
    }
}
