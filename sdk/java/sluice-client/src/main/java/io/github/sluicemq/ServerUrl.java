package io.github.sluicemq;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.net.URLDecoder;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;

/** A list of servers, or a URL with one. Its errors never repeat the password. */
final class ServerUrl {
    /** Leaves the prefetch to the queue's policy. */
    static final int NO_PREFETCH = -1;

    final List<Address> addresses = new ArrayList<>();
    boolean tls;
    String user = "";
    String password = "";
    int queuePrefetch = NO_PREFETCH;
    int topicPrefetch = NO_PREFETCH;
    boolean discover = true;

    /** {@link java.net.URI} does not take a list of hosts. */
    ServerUrl(String servers) {
        String rest = servers.strip();
        int schemeEnd = rest.indexOf("://");
        if (schemeEnd >= 0) {
            readScheme(rest.substring(0, schemeEnd));
            rest = rest.substring(schemeEnd + "://".length());
        }
        int at = rest.lastIndexOf('@');
        if (at >= 0) {
            readLogin(rest.substring(0, at));
        }
        String[] hostsAndQuery = rest.substring(at + 1).split("\\?", 2);
        String[] hosts = hostsAndQuery[0].replaceFirst("/$", "").split(",", -1);
        for (String host : hosts) {
            // Without its @, a login looks like a host and a port.
            String shown = host.replaceFirst(":(?!\\d{0,6}$).*", ":...");
            addresses.add(Address.parse(host.strip(), Address.DEFAULT_PORT).orElseThrow(
                    () -> new IllegalArgumentException("the server \"" + shown + "\" is not an address; "
                            + "use HOST or HOST:PORT, with commas between several")));
        }
        if (hostsAndQuery.length == 2) {
            readOptions(hostsAndQuery[1]);
        }
    }

    private void readScheme(String scheme) {
        switch (scheme) {
            case "sluice" -> tls = false;
            case "sluices" -> tls = true;
            case "http", "https" -> throw invalid("has the scheme \"" + scheme + "\", which is for the HTTP port; give "
                    + "the client port, by default HOST:7400, alone or after sluice:// or sluices://");
            default -> throw invalid("has " + (scheme.matches("\\w+") ? "the scheme \"" + scheme + "\"" : "no scheme")
                    + "; use sluice:// or sluices://, and the client port, by default 7400");
        }
    }

    private void readLogin(String login) {
        if (Pattern.compile("[\\s/?#]|%(?!\\p{XDigit}{2})").matcher(login).find()) {
            throw invalid("has a user or a password that is not valid; percent-encode its punctuation");
        }
        String[] parts = login.replace("+", "%2B").split(":", 2);
        user = URLDecoder.decode(parts[0], UTF_8);
        password = parts.length == 2 ? URLDecoder.decode(parts[1], UTF_8) : "";
    }

    private void readOptions(String query) {
        int prefetch = NO_PREFETCH;
        for (String option : query.split("&")) {
            String[] parts = option.split("=", 2);
            String value = parts.length == 2 ? parts[1] : "";
            switch (parts[0]) {
                case "" -> { }
                case "prefetch" -> prefetch = count(parts[0], value);
                case "queue_prefetch" -> queuePrefetch = count(parts[0], value);
                case "topic_prefetch" -> topicPrefetch = count(parts[0], value);
                case "discover" -> discover = flag(parts[0], value);
                default -> throw invalid("has the unknown option \"" + parts[0]
                        + "\"; use prefetch, queue_prefetch, topic_prefetch or discover");
            }
        }
        queuePrefetch = queuePrefetch == NO_PREFETCH ? prefetch : queuePrefetch;
        topicPrefetch = topicPrefetch == NO_PREFETCH ? prefetch : topicPrefetch;
    }

    private static int count(String name, String value) {
        if (!value.matches("\\d{1,10}") || Long.parseLong(value) > Integer.MAX_VALUE) {
            throw invalid("has " + name + "=\"" + value + "\"; use a whole number, 0 or more");
        }
        return Integer.parseInt(value);
    }

    private static boolean flag(String name, String value) {
        if (!value.matches("(?i)t|true|1|f|false|0")) {
            throw invalid("has " + name + "=\"" + value + "\"; use true or false");
        }
        return value.matches("(?i)t|true|1");
    }

    private static IllegalArgumentException invalid(String problem) {
        return new IllegalArgumentException("the server URL " + problem);
    }
}
