package io.github.sluicemq;

import java.io.IOException;
import java.io.OutputStream;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.net.Socket;
import java.net.UnknownHostException;
import java.security.cert.CertificateException;
import java.time.Duration;
import java.util.Objects;
import javax.net.ssl.SSLException;
import javax.net.ssl.SSLParameters;
import javax.net.ssl.SSLSocket;
import javax.net.ssl.SSLSocketFactory;
import org.slf4j.LoggerFactory;

/** One attempt to connect to one node, up to its welcome. Any thread may close it, without blocking. */
final class Handshake {
    private static final int VERSION = 1;
    /** A request id whose bytes are two newlines and two NULs. */
    private static final long BLANK_LINE = 0x0A0A0000;
    private static final int PROBE_TIMEOUT_MILLIS = 2000;
    private static final String USE_CLIENT_PORT = "check the port: a node's client port is 7400 by default";
    private static final String NOT_SLUICE =
            "it does not answer as a Sluice node would; check the port, and whether it needs TLS";

    /** The node's terms for the connection. */
    record Welcome(Duration heartbeat, long window, long maxMessage, long maxFrame, int maxRequests) {
    }

    final Address address;
    FrameReader reader;
    OutputStream output;
    Welcome welcome;

    private final Settings settings;
    /** The cluster that a learned address must belong to; null for a given one. */
    private final String cluster;
    /** Whether the client has never had a node, so that its settings are in doubt. */
    private final boolean unproven;
    private final Socket socket = new Socket();

    Handshake(Settings settings, Address address, String cluster, boolean unproven) {
        this.settings = settings;
        this.address = address;
        this.cluster = cluster;
        this.unproven = unproven;
    }

    /** Returns why it failed, or null. */
    Refusal run() {
        try {
            socket.connect(new InetSocketAddress(address.host(), address.port()));
            socket.setTcpNoDelay(true);
            Socket stream = settings.tls() == null ? socket : secure();
            reader = new FrameReader(stream.getInputStream());
            output = stream.getOutputStream();
            return cluster == null || isOfCluster() ? greet() : unreachable("it is not a node of this cluster");
        } catch (IOException | RuntimeException e) {
            return diagnose(e).because(e);
        }
    }

    /** Closes the plain socket, since closing TLS writes, and so may block. */
    void close() {
        try {
            socket.close();
        } catch (IOException e) {
            LoggerFactory.getLogger(Handshake.class).debug("Cannot close the connection to {}", address, e);
        }
    }

    private Socket secure() throws IOException {
        SSLSocket secured = (SSLSocket) settings.tls().getSocketFactory()
                .createSocket(socket, address.host(), address.port(), true);
        SSLParameters parameters = secured.getSSLParameters();
        parameters.setEndpointIdentificationAlgorithm("HTTPS");
        secured.setSSLParameters(parameters);
        secured.startHandshake();
        return secured;
    }

    /** A learned address may be a stranger's, who must not be sent the password. */
    private boolean isOfCluster() throws IOException {
        FrameWriter out = new FrameWriter();
        out.begin("identify", 0).end();
        out.drainTo(output);
        Frame answer = reader.next(FrameReader.SMALL_FRAME);
        return answer.text("op").equals("identity") && answer.text("cluster").equals(cluster);
    }

    private Refusal greet() throws IOException {
        FrameWriter out = new FrameWriter();
        out.begin("hello", 0).number("version", VERSION).text("user", settings.user())
                .text("password", settings.password()).text("name", settings.name())
                .flag("discover", settings.discover()).end();
        // A node has no such request to cancel, and says nothing. An HTTP or STOMP port would wait for the end of a
        // line until it timed out, and now answers at once.
        out.begin("cancel", BLANK_LINE).end();
        out.drainTo(output);

        Frame answer = reader.next(FrameReader.SMALL_FRAME);
        String op = answer.text("op");
        if (op.equals("close") && answer.has("code")) {
            return Refusal.read(answer, Grant.NONE);
        }
        if (!op.equals("welcome") || answer.number("heartbeat_ms") == 0) {
            return mismatch(NOT_SLUICE);
        }
        welcome = new Welcome(answer.duration("heartbeat_ms"), answer.number("window"), answer.number("max_message"),
                answer.number("max_frame"), Math.max(1, answer.count("max_requests", 0)));
        return null;
    }

    /** Names the slip behind a failure. A port that only hangs up may be a load balancer with no node behind it. */
    private Refusal diagnose(Exception failure) {
        if (failure instanceof UnknownHostException) {
            return unreachable("the host name is not known");
        }
        if (failure.getCause() instanceof CertificateException) {
            return mismatch("its certificate is not accepted (" + failure.getMessage()
                    + "); use a name that the certificate has, and trust its issuer");
        }
        if (failure instanceof SSLException && reader == null) {
            String why = "the TLS handshake failed (" + failure.getMessage() + "); if the port does not speak TLS, "
                    + "leave out sluices:// and the TLS options, or start the node with --tls-cert";
            return failure.getCause() instanceof IOException ? unreachable(why) : mismatch(why);
        }
        if (reader == null) {
            return unreachable(Objects.toString(failure.getMessage(), failure.toString()));
        }
        String opening = reader.opening();
        String protocol = opening.startsWith("HTTP") ? "an HTTP" : opening.startsWith("ERRO") ? "a STOMP"
                : opening.contains("\1ActiveMQ") ? "an OpenWire" : null;
        if (protocol != null) {
            return mismatch("it is " + protocol + " port; " + USE_CLIENT_PORT);
        }
        // A node with TLS hangs up on plain text without a word. Other servers send an alert.
        if (settings.tls() == null && (opening.startsWith("\25\3") || opening.isEmpty() && offersTls())) {
            return mismatch("it needs TLS; use a sluices:// URL");
        }
        if (settings.tls() == null && opening.isEmpty()) {
            return unreachable(
                    "it hung up without answering, as a port that needs TLS does; if it has TLS, use a sluices:// URL");
        }
        String why = NOT_SLUICE + " (" + failure.getMessage() + ")";
        return failure instanceof ProtocolException ? mismatch(why) : unreachable(why);
    }

    /** Whether a second connection, which carries no login, is shown a certificate. */
    private boolean offersTls() {
        if (!unproven || socket.isClosed()) {
            return false;
        }
        try (SSLSocket probe = (SSLSocket) SSLSocketFactory.getDefault().createSocket()) {
            probe.connect(socket.getRemoteSocketAddress(), PROBE_TIMEOUT_MILLIS);
            probe.setSoTimeout(PROBE_TIMEOUT_MILLIS);
            probe.startHandshake();
            return true;
        } catch (IOException e) {
            return e.getCause() instanceof CertificateException;
        }
    }

    /** Settings that have worked once are not the cause, whatever answers at the address now. */
    private Refusal mismatch(String why) {
        return unproven ? unreachable(why).asMisconfigured() : unreachable(why);
    }

    /** A failure with no code of the node's own. */
    static Refusal unreachable(String why) {
        return Refusal.of("", why);
    }
}
