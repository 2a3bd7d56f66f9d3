import java.io.BufferedInputStream;
import java.io.ByteArrayOutputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.net.ProtocolException;
import java.net.Socket;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;

/** Speaks STOMP with no library, so that it sees every header. Each frame waits for its receipt. */
final class StompClient implements Client {
    private static final long PATIENCE_SECONDS = 20;
    private static final String BROWSER = "browser";
    private static final List<String> SENT_AS_GIVEN = List.of(
        "label", "program", "colour", "amount", "correlation-id", "type", "priority", "expires",
        "JMSXGroupID", "JMSXGroupSeq");

    private record Frame(String command, Map<String, String> headers, String body) { }

    private final Socket socket;
    private final InputStream in;
    private final String version;
    private final BlockingQueue<Frame> answers = new LinkedBlockingQueue<>();
    private final Map<String, BlockingQueue<Frame>> inboxes = new ConcurrentHashMap<>();
    private final Map<String, Step> subscriptions = new HashMap<>();
    private final Map<String, List<Frame>> held = new HashMap<>();
    private String transaction;
    private int serial;

    StompClient(String address, String id, Step step) throws Exception {
        URI uri = URI.create("stomp://" + address);
        socket = new Socket(uri.getHost(), uri.getPort());
        socket.setTcpNoDelay(true);
        in = new BufferedInputStream(socket.getInputStream());
        version = step.get("version");
        new Thread(this::listen).start();
        ask("CONNECT", Map.of("accept-version", version, "host", uri.getHost(), "client-id", id), "");
    }

    @Override
    public void perform(Step step) throws Exception {
        switch (step.verb()) {
            case "send" -> send(step);
            case "subscribe" -> subscribe(step, step.get("as"));
            case "browse" -> subscribe(step, BROWSER);
            case "ack", "nack" -> settle(step);
            case "begin" -> {
                transaction = "t" + serial;
                ask("BEGIN", headers(), "");
            }
            case "commit", "rollback" -> {
                Map<String, String> headers = headers();
                transaction = null;
                ask(step.verb().equals("commit") ? "COMMIT" : "ABORT", headers, "");
            }
            case "close" -> ask("UNSUBSCRIBE", Map.of("id", step.get("as")), "");
            case "unsubscribe" -> ask("UNSUBSCRIBE",
                Map.of("id", step.get("durable"), "activemq.subscriptionName", step.get("durable")), "");
            case "quit" -> {
                try (socket) {
                    ask("DISCONNECT", Map.of(), "");
                }
            }
            case "drop" -> socket.close();
            default -> throw new IllegalArgumentException(step.verb());
        }
    }

    /** Returns the headers that put a frame in the open transaction. */
    private Map<String, String> headers() {
        return new TreeMap<>(transaction == null ? Map.of() : Map.of("transaction", transaction));
    }

    private static String path(String destinations) {
        return destinations.replaceAll("(queue|topic)://", "/$1/");
    }

    private void send(Step step) throws Exception {
        Map<String, String> headers = headers();
        SENT_AS_GIVEN.stream().filter(step::has).forEach(name -> headers.put(name, step.get(name)));
        headers.put("destination", path(step.get("to")));
        headers.put("persistent", String.valueOf(step.has("persistent")));
        if (step.has("reply-to")) {
            headers.put("reply-to", path(step.get("reply-to")));
        }
        if (step.has("ttl")) {
            headers.put("expires", String.valueOf(System.currentTimeMillis() + step.number("ttl", 0)));
        }
        if (step.get("form").equals("bytes")) {
            headers.put("content-length", String.valueOf(step.get("body").getBytes(StandardCharsets.UTF_8).length));
        }
        ask("SEND", headers, step.get("body"));
    }

    private void subscribe(Step step, String id) throws Exception {
        Map<String, String> headers = new TreeMap<>(Map.of("id", id, "destination", path(step.get("from"))));
        Map.of("ack", "ack", "selector", "selector", "durable", "activemq.subscriptionName",
            "prefetch", "activemq.prefetchSize", "exclusive", "activemq.exclusive", "noLocal", "activemq.noLocal",
            "rank", "activemq.priority")
            .forEach((option, header) -> headers.compute(header, (name, absent) -> step.get(option)));
        if (id.equals(BROWSER)) {
            headers.put(BROWSER, "true");
        }
        subscriptions.put(id, step);
        held.put(id, new ArrayList<>());
        ask("SUBSCRIBE", headers, "");
    }

    private void settle(Step step) throws Exception {
        String id = step.get("as");
        List<Frame> frames = held.get(id);
        if (frames.isEmpty()) {
            return;
        }
        boolean cumulative = subscriptions.get(id).get("ack").equals("client");
        if (!cumulative) { // the choice must not depend on the order of arrival
            frames.sort(Comparator.comparing(f -> f.headers().get("label") + f.headers().get("destination")));
        }
        int chosen = step.has("oldest") ? 0 : frames.size() - 1;
        Map<String, String> of = frames.get(chosen).headers();
        frames.subList(cumulative ? 0 : chosen, chosen + 1).clear();
        Map<String, String> headers = headers();
        headers.putAll(version.equals("1.2")
            ? Map.of("id", of.get("ack")) : Map.of("subscription", id, "message-id", of.get("message-id")));
        ask(step.verb().equals("ack") ? "ACK" : "NACK", headers, "");
    }

    @Override
    public Map<String, String> receive(String consumer, long millis) throws Exception {
        Frame frame = consumer == null
            ? inbox(BROWSER).poll(PATIENCE_SECONDS, TimeUnit.SECONDS)
            : inbox(consumer).poll(millis, TimeUnit.MILLISECONDS);
        if (frame == null) {
            return null;
        }
        if ("end".equals(frame.headers().get(BROWSER))) {
            ask("UNSUBSCRIBE", Map.of("id", BROWSER), "");
            return null;
        }
        held.get(frame.headers().get("subscription")).add(frame);
        Map<String, String> fields = new HashMap<>(frame.headers());
        fields.put("body", frame.body());
        return fields;
    }

    private BlockingQueue<Frame> inbox(String subscription) {
        return inboxes.computeIfAbsent(subscription, id -> new LinkedBlockingQueue<>());
    }

    /** Sends a frame. Values are written as they came, so an id that the broker escaped stays escaped. */
    private void ask(String command, Map<String, String> headers, String body) throws Exception {
        String receipt = String.valueOf(++serial);
        StringBuilder frame = new StringBuilder(command + "\n");
        if (!command.equals("CONNECT")) {
            frame.append("receipt:" + receipt + "\n");
        }
        headers.forEach((name, value) -> frame.append(name + ":" + value + "\n"));
        socket.getOutputStream().write((frame + "\n" + body + "\0").getBytes(StandardCharsets.UTF_8));
        Frame answer;
        do { // a frame that fails may be answered twice
            answer = answers.poll(PATIENCE_SECONDS, TimeUnit.SECONDS);
            if (answer == null) {
                throw new EOFException("no answer to " + command);
            }
        } while (!answer.headers().getOrDefault("receipt-id", receipt).equals(receipt));
        if (answer.command().equals("ERROR")) {
            throw new ProtocolException(answer.headers().get("message"));
        }
    }

    private void listen() {
        try (socket) {
            while (true) {
                Frame frame = read();
                (frame.command().equals("MESSAGE") ? inbox(frame.headers().get("subscription")) : answers).add(frame);
            }
        } catch (IOException e) {
            answers.add(new Frame("ERROR", Map.of("message", "the connection closed"), ""));
        }
    }

    private Frame read() throws IOException {
        String command;
        do {
            command = readUntil('\n');
        } while (command.isEmpty());
        Map<String, String> headers = new HashMap<>();
        for (String line = readUntil('\n'); !line.isEmpty(); line = readUntil('\n')) {
            String[] header = line.split(":", 2);
            headers.putIfAbsent(header[0], header[1]);
        }
        byte[] counted = in.readNBytes(Integer.parseInt(headers.getOrDefault("content-length", "0")));
        return new Frame(command, headers, new String(counted, StandardCharsets.UTF_8) + readUntil(0));
    }

    private String readUntil(int end) throws IOException {
        var bytes = new ByteArrayOutputStream();
        for (int b = in.read(); b != end; b = in.read()) {
            if (b < 0) {
                throw new EOFException();
            }
            bytes.write(b);
        }
        return bytes.toString(StandardCharsets.UTF_8);
    }
}
