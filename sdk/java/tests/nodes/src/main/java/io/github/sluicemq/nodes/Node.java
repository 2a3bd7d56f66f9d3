package io.github.sluicemq.nodes;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InputStream;
import java.net.HttpURLConnection;
import java.net.Proxy;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.cert.CertificateFactory;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.ThreadLocalRandom;
import java.util.regex.Pattern;
import javax.net.ssl.HttpsURLConnection;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManagerFactory;

/** One {@code sluice serve} of a {@link Cluster}. */
public final class Node {
    /**
     * A shell runs the node, and has a second one kill it once its standard input ends. That is a pipe from the JVM, so
     * not even a JVM that is killed leaves a node behind.
     */
    private static final String SUPERVISOR = """
            exec 3<&0
            "$@" & node=$!
            (read -r _ <&3; kill -KILL $node) & watcher=$!
            echo $node
            wait $node
            kill $watcher
            """;
    private static final int HTTP_TIMEOUT_MILLIS = 2000;

    private final Cluster cluster;
    private final String name;
    private final List<String> flags;
    private final String host;
    private final Path log;
    private Process supervisor;
    private String pid;

    Node(Cluster cluster, String name, List<String> flags) {
        this.cluster = cluster;
        this.name = name;
        this.flags = new ArrayList<>(flags);
        ThreadLocalRandom random = ThreadLocalRandom.current();
        host = "127." + random.nextInt(1, 255) + "." + random.nextInt(256) + "." + random.nextInt(1, 255);
        log = cluster.directory.resolve(name + ".log");
    }

    public String name() {
        return name;
    }

    /** Its loopback address. */
    public String host() {
        return host;
    }

    /** Its client port, as host:port. */
    public String address() {
        return host + ":7400";
    }

    /** The base of its HTTP API. */
    public String url() {
        return (flags.contains("--tls-cert") ? "https://" : "http://") + host + ":7401";
    }

    /** What it has logged, in all its runs. */
    public String log() {
        return Cluster.io(() -> Files.readString(log));
    }

    /** Adds flags for its next start. A certificate for --tls-cert must name its {@link #host()}. */
    public Node addFlags(String... more) {
        flags.addAll(List.of(more));
        return this;
    }

    public boolean isRunning() {
        return supervisor != null && supervisor.isAlive();
    }

    /** Starts it, or starts it again on the same data. It does not wait. */
    public void start() {
        if (isRunning()) {
            throw new IllegalStateException(name + " is running already");
        }
        List<String> command = new ArrayList<>(List.of("sh", "-c", SUPERVISOR, "sh", Cluster.binary(), "serve",
                "--name", name, "--data", name, "--bind", host, "--join", cluster.servers(),
                "--expect", Integer.toString(cluster.nodes().size()), "--cluster-secret-file", "secret"));
        command.addAll(flags);
        supervisor = Cluster.io(cluster.process(command)
                .redirectError(ProcessBuilder.Redirect.appendTo(log.toFile()))::start);
        pid = Cluster.io(supervisor.inputReader()::readLine);
    }

    /** Waits until it is in a cluster with a leader, and has caught up. */
    public void awaitReady() {
        Eventually.until(name + " is ready", () -> {
            if (!isRunning()) {
                throw new AssertionError(name + " is not running:\n" + log());
            }
            return get("/readyz").isPresent();
        });
    }

    /** Kills it if it runs, starts it again and waits until it is ready. */
    public void restart() {
        kill();
        start();
        awaitReady();
    }

    /** Sends SIGKILL if it runs, and waits until it is gone. */
    public void kill() {
        end("KILL");
    }

    /** Sends SIGTERM, on which it drains, and waits until it is gone. */
    public void terminate() {
        end("TERM");
    }

    /** Sends SIGSTOP: it keeps its connections and answers nothing. */
    public void freeze() {
        signal("STOP");
    }

    /** Undoes {@link #freeze()}. */
    public void thaw() {
        signal("CONT");
    }

    /** The body of a route of its HTTP API, if it answers with 200. */
    public Optional<String> get(String path) {
        try {
            var http = (HttpURLConnection) URI.create(url() + path).toURL().openConnection(Proxy.NO_PROXY);
            if (http instanceof HttpsURLConnection https) {
                https.setSSLSocketFactory(Cluster.io(this::trustOwnCertificate).getSocketFactory());
            }
            http.setConnectTimeout(HTTP_TIMEOUT_MILLIS);
            http.setReadTimeout(HTTP_TIMEOUT_MILLIS);
            try (InputStream body = http.getInputStream()) {
                return Optional.of(new String(body.readAllBytes(), UTF_8));
            } finally {
                http.disconnect();
            }
        } catch (IOException e) {
            return Optional.empty();
        }
    }

    @Override
    public String toString() {
        return name + " at " + host;
    }

    boolean isLeader() {
        Pattern self = Pattern.compile("\"leader\":\\s*\"" + name + "\"");
        return isRunning() && get("/v1/cluster").filter(self.asPredicate()).isPresent();
    }

    private SSLContext trustOwnCertificate() throws IOException, GeneralSecurityException {
        KeyStore roots = KeyStore.getInstance(KeyStore.getDefaultType());
        roots.load(null, null);
        try (InputStream pem = Files.newInputStream(Path.of(flags.get(flags.indexOf("--tls-cert") + 1)))) {
            roots.setCertificateEntry(name, CertificateFactory.getInstance("X.509").generateCertificate(pem));
        }
        TrustManagerFactory trust = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
        trust.init(roots);
        SSLContext context = SSLContext.getInstance("TLS");
        context.init(null, trust.getTrustManagers(), null);
        return context;
    }

    private void end(String signal) {
        if (isRunning()) {
            signal(signal);
            Eventually.until(name + " has ended", () -> !isRunning());
        }
    }

    private void signal(String signal) {
        Cluster.io(() -> new ProcessBuilder("sh", "-c", "kill -" + signal + " " + pid).start().waitFor());
    }
}
