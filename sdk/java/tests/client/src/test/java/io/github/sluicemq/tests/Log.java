package io.github.sluicemq.tests;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.io.PrintStream;
import java.util.List;

/** Keeps what is logged while it is open. */
final class Log implements AutoCloseable {
    private final PrintStream original = System.err;
    private final ByteArrayOutputStream text = new ByteArrayOutputStream();

    Log() {
        System.setErr(new PrintStream(text, true, UTF_8));
    }

    List<String> linesWith(String words) {
        return text.toString(UTF_8).lines().filter(line -> line.contains(words)).toList();
    }

    @Override
    public void close() {
        System.setErr(original);
    }
}
