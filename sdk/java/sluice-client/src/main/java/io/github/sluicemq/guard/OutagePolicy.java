package io.github.sluicemq.guard;

import java.time.Duration;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * What stands in for a quota while the cluster cannot be reached. A local limit is counted for each key in one guard
 * alone, so give it one process's share. The cluster never learns what it has admitted.
 */
public final class OutagePolicy {
    enum Kind { REFUSE, ALLOW, RATE, CONCURRENCY }

    private static final Pattern RATE = Pattern.compile("rate +(\\d{1,15})/(\\d{1,12})?(ms|s|m|h|d)");
    private static final Pattern CONCURRENCY = Pattern.compile("concurrency +(\\d{1,15})");
    private static final Map<String, Duration> UNITS = Map.of("ms", Duration.ofMillis(1), "s", Duration.ofSeconds(1),
            "m", Duration.ofMinutes(1), "h", Duration.ofHours(1), "d", Duration.ofDays(1));
    private static final Duration LONGEST_PERIOD = Duration.ofDays(3650);

    final Kind kind;
    final long limit;
    final Duration period;

    private OutagePolicy(Kind kind, long limit, Duration period) {
        this.kind = kind;
        this.limit = Math.min(limit, Requests.MAX_COST);
        this.period = period;
    }

    /** Refuses every call. It is the default, and the only policy under which a quota's bound always holds. */
    public static OutagePolicy refuse() {
        return new OutagePolicy(Kind.REFUSE, 0, Duration.ZERO);
    }

    /** Admits every call. */
    public static OutagePolicy allow() {
        return new OutagePolicy(Kind.ALLOW, 0, Duration.ZERO);
    }

    /** Admits so many units in every period, by a token bucket. */
    public static OutagePolicy localRate(long count, Duration period) {
        if (count < 1 || period.compareTo(LONGEST_PERIOD) > 0 || period.toMillis() < 1) {
            throw new IllegalArgumentException(
                    count + " in " + period + " is no rate; give a positive count, and a period of 1 ms to 10 years");
        }
        return new OutagePolicy(Kind.RATE, count, period);
    }

    /** Admits so many units at once. */
    public static OutagePolicy localConcurrency(long limit) {
        if (limit < 1) {
            throw new IllegalArgumentException(limit + " is no limit of concurrency; give 1 or more");
        }
        return new OutagePolicy(Kind.CONCURRENCY, limit, Duration.ZERO);
    }

    /** Reads {@code refuse}, {@code allow}, {@code rate 20/s}, {@code rate 5/10m} or {@code concurrency 8}. */
    public static OutagePolicy valueOf(String text) {
        String words = text.strip().toLowerCase(Locale.ROOT);
        Matcher rate = RATE.matcher(words);
        if (rate.matches()) {
            long units = rate.group(2) == null ? 1 : Long.parseLong(rate.group(2));
            return localRate(Long.parseLong(rate.group(1)), UNITS.get(rate.group(3)).multipliedBy(units));
        }
        Matcher concurrency = CONCURRENCY.matcher(words);
        if (concurrency.matches()) {
            return localConcurrency(Long.parseLong(concurrency.group(1)));
        }
        return switch (words) {
            case "refuse" -> refuse();
            case "allow" -> allow();
            default -> throw new IllegalArgumentException("\"" + text
                    + "\" is no outage policy; write \"refuse\", \"allow\", \"rate 20/s\" or \"concurrency 8\"");
        };
    }

    /** As {@link #valueOf} reads it. */
    @Override
    public String toString() {
        return switch (kind) {
            case REFUSE -> "refuse";
            case ALLOW -> "allow";
            case RATE -> "rate " + limit + "/"
                    + (period.getNano() == 0 ? period.toSeconds() + "s" : period.toMillis() + "ms");
            case CONCURRENCY -> "concurrency " + limit;
        };
    }
}
