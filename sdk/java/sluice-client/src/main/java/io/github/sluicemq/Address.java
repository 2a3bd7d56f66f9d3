package io.github.sluicemq;

import java.util.Objects;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** Where a node takes clients. */
record Address(String host, int port) {
    static final int DEFAULT_PORT = 7400;

    private static final String IPV6 = "[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:.]*(?:%[\\w.-]+)?";
    private static final Pattern GRAMMAR = Pattern.compile(
            "(?:(?<name>[\\w.-]{1,255})|\\[(?<bracketed>" + IPV6 + ")])(?::(?<port>\\d{1,5}))?|(?<bare>" + IPV6 + ")");

    /** Reads HOST or HOST:PORT. With a default port of 0, only the latter. */
    static Optional<Address> parse(String text, int defaultPort) {
        Matcher parts = GRAMMAR.matcher(text);
        if (!parts.matches()) {
            return Optional.empty();
        }
        String host = Stream.of("name", "bracketed", "bare").map(parts::group).filter(Objects::nonNull)
                .findFirst().orElseThrow();
        int port = parts.group("port") == null ? defaultPort : Integer.parseInt(parts.group("port"));
        return port < 1 || port > 65_535 ? Optional.empty() : Optional.of(new Address(host, port));
    }

    @Override
    public String toString() {
        return (host.contains(":") ? "[" + host + "]" : host) + ":" + port;
    }
}
