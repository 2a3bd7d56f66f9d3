package io.github.sluicemq;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * What to ask of one or more quotas, which are all charged or none. It is immutable: each method returns a changed
 * copy, so a request can be kept in a constant and given its key for each call.
 *
 * <pre>{@code QuotaRequest.of("ip", "user").keyFor("ip", address).keyFor("user", "ann").costFor("user", 5)}</pre>
 */
public final class QuotaRequest {
    static final int MAX_QUOTAS = 64;

    private final List<String> quotas;
    /** Null until one is given. */
    private String key;
    private long cost = 1;
    private Map<String, String> keys = Map.of();
    private Map<String, Long> costs = Map.of();
    private Duration maxWait;
    private Duration timeout;
    private Duration maxSilence;
    private boolean reserve;

    private QuotaRequest(List<String> quotas) {
        this.quotas = quotas;
    }

    /** Asks for 1 of each quota. A name may itself be a list with commas, as {@code "ip,user"}. */
    public static QuotaRequest of(String... quotas) {
        List<String> names = new ArrayList<>(quotas.length);
        for (String list : quotas) {
            for (String name : list.split(",", -1)) {
                names.add(name.strip());
            }
        }
        if (names.isEmpty() || names.size() > MAX_QUOTAS || names.contains("")) {
            throw new IllegalArgumentException(
                    "cannot ask the quotas " + names + "; give 1 to " + MAX_QUOTAS + " names, none of them empty");
        }
        return new QuotaRequest(List.copyOf(names));
    }

    /** Picks the counter of each quota that is per key. */
    public QuotaRequest key(String newKey) {
        QuotaRequest copy = copy();
        copy.key = requireNonNull(newKey, "key");
        return copy;
    }

    /** Asks for so many units. With 0 nothing is charged, and a quota refuses only if it has nothing left. */
    public QuotaRequest cost(long units) {
        QuotaRequest copy = copy();
        copy.cost = checkCost(units);
        return copy;
    }

    /** Gives one of the quotas a key of its own. The others then need theirs too, or a {@link #key}: "" for none. */
    public QuotaRequest keyFor(String quota, String ownKey) {
        QuotaRequest copy = copy();
        copy.keys = with(keys, quota, requireNonNull(ownKey, "key"));
        return copy;
    }

    /** Gives one of the quotas a cost of its own. */
    public QuotaRequest costFor(String quota, long units) {
        QuotaRequest copy = copy();
        copy.costs = with(costs, quota, checkCost(units));
        return copy;
    }

    /**
     * Bounds the wait for room, after which the quota refuses. With zero the call only tries. By default
     * {@code tryAcquire} only tries, and {@code acquire} and {@code hold} wait for up to a day.
     */
    public QuotaRequest maxWait(Duration wait) {
        QuotaRequest copy = copy();
        copy.maxWait = Durations.notNegative(wait, "longest wait");
        return copy;
    }

    /**
     * Bounds the whole call, also while no node answers. It then fails with {@link SluiceException.Unavailable} if it
     * could not be sent, and with {@link SluiceException.OutcomeUnknown} if it got no answer.
     */
    public QuotaRequest timeout(Duration limit) {
        QuotaRequest copy = copy();
        copy.timeout = Durations.positive(limit, "timeout");
        return copy.withOneBound();
    }

    /**
     * In place of a {@link #timeout(Duration) timeout}, bounds the time beyond the wait for room in which the cluster
     * answers none of this client's requests. While it answers others, a late call waits for up to 10 s more, and then
     * fails with {@link SluiceException.Overloaded}.
     */
    public QuotaRequest maxSilence(Duration limit) {
        QuotaRequest copy = copy();
        copy.maxSilence = Durations.positive(limit, "longest silence");
        return copy.withOneBound();
    }

    /** Makes the costs estimates, which {@link Permit#settle(long)} corrects. Only {@code hold} takes this. */
    public QuotaRequest reserve() {
        QuotaRequest copy = copy();
        copy.reserve = true;
        return copy;
    }

    /** The names of the quotas. */
    public List<String> quotas() {
        return quotas;
    }

    /**
     * The key that one of the quotas is asked for; empty if there is none.
     *
     * @throws IllegalArgumentException if it was left out when others got theirs, so that all would share its counter
     */
    public String keyOf(String quota) {
        String found = keys.getOrDefault(quota, key);
        if (found == null && !keys.isEmpty() && quotas.contains(quota)) {
            throw new IllegalArgumentException("quota \"" + quota + "\" has no key, and others have theirs; "
                    + "give it one with keyFor or key, or \"\" for none");
        }
        return requireNonNullElse(found, "");
    }

    /** The units that one of the quotas is asked for. */
    public long costOf(String quota) {
        return costs.getOrDefault(quota, cost);
    }

    /** The bound on the wait for room, if one was given. */
    public Optional<Duration> maxWait() {
        return Optional.ofNullable(maxWait);
    }

    /** The bound on the whole call, if one was given. */
    public Optional<Duration> timeout() {
        return Optional.ofNullable(timeout);
    }

    /** The bound on the cluster's silence, if one was given. */
    public Optional<Duration> maxSilence() {
        return Optional.ofNullable(maxSilence);
    }

    /** Whether the costs are estimates. */
    public boolean isReservation() {
        return reserve;
    }

    /** Leaves out the keys, which may be secrets. */
    @Override
    public String toString() {
        return "request for " + String.join(",", quotas);
    }

    /** Throws now what {@link #write} would. */
    void checkKeys() {
        quotas.forEach(this::keyOf);
    }

    void write(FrameWriter out) {
        if (keys.isEmpty() && costs.isEmpty() && !reserve && cost > 0) {
            out.texts("quotas", quotas).text("key", requireNonNullElse(key, "")).numberUnless("n", cost, 1);
            return;
        }
        // A node of the first release refuses charges, where it would pass over reserve beside quotas.
        out.flag("reserve", reserve).maps("charges", quotas,
                quota -> out.text("quota", quota).text("key", keyOf(quota)).numberUnless("n", costOf(quota), 1));
    }

    private QuotaRequest copy() {
        QuotaRequest copy = new QuotaRequest(quotas);
        copy.key = key;
        copy.cost = cost;
        copy.keys = keys;
        copy.costs = costs;
        copy.maxWait = maxWait;
        copy.timeout = timeout;
        copy.maxSilence = maxSilence;
        copy.reserve = reserve;
        return copy;
    }

    private QuotaRequest withOneBound() {
        if (timeout != null && maxSilence != null) {
            throw new IllegalArgumentException("the request has both a timeout and a maxSilence; give one of them");
        }
        return this;
    }

    private <V> Map<String, V> with(Map<String, V> byQuota, String quota, V value) {
        if (!quotas.contains(quota)) {
            throw new IllegalArgumentException(
                    "quota \"" + quota + "\" has a key or a cost, and is not among " + quotas + "; name it there too");
        }
        Map<String, V> more = new HashMap<>(byQuota);
        more.put(quota, value);
        return more;
    }

    static long checkCost(long units) {
        if (units < 0) {
            throw new IllegalArgumentException("the cost is " + units + "; use 0 or more");
        }
        return units;
    }
}
