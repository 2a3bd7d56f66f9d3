package io.github.sluicemq.nodes;

import static java.util.concurrent.TimeUnit.SECONDS;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Real {@code sluice serve} processes, from the binary that the environment variable SLUICE names. Each has a loopback
 * address of its own and the default ports. They end with the JVM at the latest, however that ends.
 */
public final class Cluster implements AutoCloseable {
    final Path directory;

    private final List<Node> nodes = new ArrayList<>();
    private final Thread cleanUp = new Thread(this::destroy);

    private Cluster(int size, List<String> flags) {
        directory = io(() -> Files.createTempDirectory("sluice-test"));
        for (int i = 1; i <= size; i++) {
            nodes.add(new Node(this, "n" + i, flags));
        }
        Runtime.getRuntime().addShutdownHook(cleanUp);
    }

    /** Chooses the addresses of a cluster whose nodes all get the flags, and starts nothing. */
    public static Cluster plan(int size, String... flags) {
        return new Cluster(size, List.of(flags));
    }

    /** Returns a cluster whose nodes all have the flags, and are ready. */
    public static Cluster start(int size, String... flags) {
        return plan(size, flags).start();
    }

    /** Starts the nodes that are not running, and waits until all are ready. */
    public Cluster start() {
        nodes.stream().filter(node -> !node.isRunning()).forEach(Node::start);
        nodes.forEach(Node::awaitReady);
        return this;
    }

    /** Replaces the policy with this YAML. */
    public Cluster apply(String policy) {
        Path file = io(() -> Files.writeString(Files.createTempFile(directory, "policy", ".yaml"), policy));
        cli("apply", "--force", file.toString());
        return this;
    }

    public List<Node> nodes() {
        return List.copyOf(nodes);
    }

    public Node node(int index) {
        return nodes.get(index);
    }

    /** Every node's address, as a client takes them. */
    public String servers() {
        return nodes.stream().map(Node::host).collect(Collectors.joining(","));
    }

    /** Waits for a running node that takes itself for the leader. It needs a cluster without users. */
    public Node leader() {
        AtomicReference<Node> leader = new AtomicReference<>();
        Eventually.until("a node leads", () -> {
            nodes.stream().filter(Node::isLeader).findFirst().ifPresent(leader::set);
            return leader.get() != null;
        });
        return leader.get();
    }

    /** Runs the command line against all nodes, requires success and returns its output. */
    public String cli(String... arguments) {
        return cliWithInput("", arguments);
    }

    /** Like {@link #cli}, with text on its standard input. */
    public String cliWithInput(String input, String... arguments) {
        List<String> command = new ArrayList<>(List.of(binary()));
        command.addAll(List.of(arguments));
        ProcessBuilder builder = process(command);
        builder.environment().put("SLUICE_SERVER", servers());
        return io(() -> {
            Path out = Files.createTempFile(directory, "cli", ".out");
            Path err = Files.createTempFile(directory, "cli", ".err");
            Path in = Files.writeString(Files.createTempFile(directory, "cli", ".in"), input);
            Process process = builder.redirectInput(in.toFile()).redirectOutput(out.toFile())
                    .redirectError(err.toFile()).start();
            if (!process.waitFor(Eventually.PATIENCE.toSeconds(), SECONDS) || process.exitValue() != 0) {
                process.destroyForcibly();
                throw new AssertionError("sluice " + String.join(" ", arguments) + ": " + Files.readString(err));
            }
            return Files.readString(out);
        });
    }

    /** Kills the nodes and deletes their data. */
    @Override
    public void close() {
        Runtime.getRuntime().removeShutdownHook(cleanUp);
        destroy();
    }

    private void destroy() {
        nodes.forEach(Node::kill);
        try (Stream<Path> files = io(() -> Files.walk(directory))) {
            files.sorted(Comparator.reverseOrder()).forEach(file -> io(() -> Files.deleteIfExists(file)));
        }
    }

    static String binary() {
        String path = System.getenv("SLUICE");
        if (path == null || !Files.isExecutable(Path.of(path))) {
            throw new IllegalStateException("set SLUICE to the full path of a binary from: go build ./cmd/sluice");
        }
        return Path.of(path).toAbsolutePath().toString();
    }

    ProcessBuilder process(List<String> command) {
        ProcessBuilder builder = new ProcessBuilder(command).directory(directory.toFile());
        builder.environment().keySet().removeIf(name -> name.startsWith("SLUICE_"));
        return builder;
    }

    /** Spares tests the checked exceptions of files and processes. */
    static <T> T io(Callable<T> action) {
        try {
            return action.call();
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new IllegalStateException(e);
        } catch (Exception e) {
            throw new IllegalStateException(e);
        }
    }
}
