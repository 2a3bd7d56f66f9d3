package io.github.sluicemq.spring.gateway;

import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.StringJoiner;
import java.util.TreeMap;
import java.util.regex.Pattern;
import org.springframework.boot.convert.DurationStyle;

/** The args of one filter of a route. They are read here, as the gateway's own binding passes over a misspelt one. */
record FilterArgs(Map<String, Object> args) {
    /** Spring flattens a YAML list into an argument for each element, with its index after the name. */
    private static final Pattern QUOTA = Pattern.compile("sluiceratelimiter\\.quota(\\.\\d+|\\[\\d+])?");

    /** The limiter that the filter names, if it does not leave that to the gateway. */
    Optional<Object> limiter() {
        return args.keySet().stream().filter(name -> relaxed(name).equals("ratelimiter")).findAny().map(args::get);
    }

    /** Whether any argument is meant for Sluice's limiter, however it is spelt after the first word. */
    boolean mentionSluice() {
        return args.keySet().stream().anyMatch(FilterArgs::isForSluice);
    }

    RouteQuota quota() {
        RouteQuota quota = new RouteQuota();
        StringJoiner quotas = new StringJoiner(",");
        new TreeMap<>(args).forEach((name, value) -> {
            if (QUOTA.matcher(relaxed(name)).matches()) {
                quotas.add(String.valueOf(value).strip());
            } else if (isForSluice(name)) {
                set(quota, name, String.valueOf(value).strip());
            }
        });
        quota.setQuota(quotas.toString()).request();
        return quota;
    }

    private static void set(RouteQuota quota, String name, String value) {
        try {
            switch (relaxed(name)) {
                case "sluiceratelimiter.cost" -> quota.setCost(Long.parseLong(value));
                case "sluiceratelimiter.maxwait" -> quota.setMaxWait(DurationStyle.detectAndParse(value));
                default -> throw new IllegalArgumentException("there is no argument " + name
                        + "; use sluice-rate-limiter.quota, .cost or .max-wait");
            }
        } catch (NumberFormatException e) {
            throw new IllegalArgumentException(name + " is \"" + value + "\"; give a whole number", e);
        }
    }

    private static boolean isForSluice(String name) {
        return relaxed(name).startsWith("sluice") && name.contains(".");
    }

    private static String relaxed(String name) {
        return name.replace("-", "").replace("_", "").toLowerCase(Locale.ROOT);
    }
}
