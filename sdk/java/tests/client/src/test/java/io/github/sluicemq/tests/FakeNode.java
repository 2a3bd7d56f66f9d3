package io.github.sluicemq.tests;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.sluicemq.SluiceClient;
import java.io.DataInputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.msgpack.core.MessageBufferPacker;
import org.msgpack.core.MessagePack;
import org.msgpack.value.Value;
import org.slf4j.LoggerFactory;

/** A node whose answers a test chooses, for orders of events that a real one cannot be made to keep. */
final class FakeNode implements AutoCloseable {
    private final ServerSocket listener = new ServerSocket(0, 50, InetAddress.getLoopbackAddress());
    private final int maxRequests;
    private final BlockingQueue<Request> requests = new LinkedBlockingQueue<>();
    private final AtomicInteger connections = new AtomicInteger();
    private volatile Socket connection;
    private volatile Greeting greeting = this::talk;

    /** What is done with a new connection. */
    interface Greeting {
        void run() throws IOException;
    }

    /** A frame from the client. */
    record Request(Map<String, Value> fields) {
        String op() {
            return fields.get("op").asStringValue().asString();
        }

        long number(String name) {
            return fields.get(name).asIntegerValue().asLong();
        }
    }

    FakeNode(int maxRequests) throws IOException {
        this.maxRequests = maxRequests;
        new Thread(this::serve).start();
    }

    SluiceClient.Builder builder() {
        return SluiceClient.builder(address());
    }

    String address() {
        return "127.0.0.1:" + listener.getLocalPort();
    }

    int connections() {
        return connections.get();
    }

    /** Replaces the welcome on later connections. */
    void greetWith(Greeting replacement) {
        greeting = replacement;
    }

    void answerAsHttp() throws IOException {
        sendRaw("HTTP/1.1 400 Bad Request\r\n\r\n".getBytes(US_ASCII));
    }

    void refuseLogin() throws IOException {
        send("close", Map.of(), Map.of("code", "unauthenticated", "message", "the password is wrong"));
    }

    /** Closing a socket with bytes unread could cost the client what it was sent. */
    void readToEnd() throws IOException {
        connection.getInputStream().transferTo(OutputStream.nullOutputStream());
    }

    /** The next frame, apart from those of the handshake and pings. */
    Request next(String op) throws InterruptedException {
        Request request = requests.take();
        assertThat(request.op()).isEqualTo(op);
        return request;
    }

    Request poll() throws InterruptedException {
        return requests.poll(50, TimeUnit.MILLISECONDS);
    }

    void reply(Request request, Map<String, Long> fields) throws IOException {
        Map<String, Long> all = new HashMap<>(fields);
        all.put("id", request.number("id"));
        send("reply", all);
    }

    void send(String op, Map<String, Long> fields) throws IOException {
        send(op, fields, Map.of());
    }

    void send(String op, Map<String, Long> fields, Map<String, String> texts) throws IOException {
        MessageBufferPacker packer = MessagePack.newDefaultBufferPacker();
        packer.packMapHeader(fields.size() + texts.size() + 1);
        for (Map.Entry<String, String> text : texts.entrySet()) {
            packer.packString(text.getKey()).packString(text.getValue());
        }
        for (Map.Entry<String, Long> field : fields.entrySet()) {
            packer.packString(field.getKey()).packLong(field.getValue());
        }
        packer.packString("op").packString(op);
        byte[] frame = packer.toByteArray();
        sendRaw(ByteBuffer.allocate(Integer.BYTES + frame.length).putInt(frame.length).put(frame).array());
    }

    synchronized void sendRaw(byte[] bytes) throws IOException {
        connection.getOutputStream().write(bytes);
    }

    void hangUp() throws IOException {
        connection.close();
    }

    @Override
    public void close() throws IOException {
        listener.close();
    }

    private void serve() {
        while (!listener.isClosed()) {
            try (Socket accepted = listener.accept()) {
                connection = accepted;
                connections.incrementAndGet();
                greeting.run();
                readToEnd();
            } catch (IOException e) {
                LoggerFactory.getLogger(FakeNode.class).debug("A connection ended", e);
            }
        }
    }

    private void talk() throws IOException {
        DataInputStream in = new DataInputStream(connection.getInputStream());
        read(in); // hello
        read(in); // the cancel that makes another protocol's port answer
        send("welcome", Map.of("heartbeat_ms", 5000L, "window", 1L << 20, "max_message", 1L << 20,
                "max_frame", 1L << 21, "max_requests", (long) maxRequests));
        while (true) {
            Request request = read(in);
            if (request.op().equals("ping")) {
                send("pong", Map.of());
            } else {
                requests.add(request);
            }
        }
    }

    private static Request read(DataInputStream in) throws IOException {
        Map<String, Value> fields = new HashMap<>();
        MessagePack.newDefaultUnpacker(in.readNBytes(in.readInt())).unpackValue().asMapValue().map()
                .forEach((name, value) -> fields.put(name.asStringValue().asString(), value));
        return new Request(fields);
    }
}
