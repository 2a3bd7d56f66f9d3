package io.github.sluicemq.guard;

import static java.util.Objects.requireNonNull;

import io.github.sluicemq.ErrorCodes;
import io.github.sluicemq.Permit;
import io.github.sluicemq.QuotaRequest;
import io.github.sluicemq.SluiceClient;
import io.github.sluicemq.SluiceException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeoutException;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;

/**
 * Admits calls as their quotas allow, and answers in the cluster's place while that cannot be reached. One guard serves
 * any number of quotas and threads, and needs no closing.
 *
 * <pre>{@code
 * Guard guard = Guard.builder(client).onOutage(OutagePolicy.localRate(20, Duration.ofSeconds(1))).build();
 * try (Pass pass = guard.enter(QuotaRequest.of("api").key(user))) {
 *     work();
 *     pass.leave(Permit.Outcome.OK);
 * }
 * }</pre>
 */
public final class Guard {
    /** How long the cluster may take to answer, unless the builder says otherwise. It outlasts a failover. */
    public static final Duration DEFAULT_TIMEOUT = Duration.ofSeconds(2);
    private static final Duration LONGEST = Duration.ofDays(3650);

    private final SluiceClient client;
    private final OutageDetector outage;
    private final Duration timeout;
    private final Map<String, Duration> timeouts;
    private final UnaryOperator<String> alias;
    private final LocalQuotas local;
    private final List<GuardListener> listeners;
    private final ErrorLog errors = new ErrorLog();

    private Guard(Builder builder) {
        client = builder.client;
        outage = builder.outage;
        timeout = builder.timeout;
        timeouts = Map.copyOf(builder.timeouts);
        alias = builder.alias;
        local = new LocalQuotas(builder.policy, Map.copyOf(builder.policies), alias);
        listeners = List.copyOf(builder.listeners);
    }

    /** Starts a guard that refuses while the cluster cannot be reached. */
    public static Builder builder(SluiceClient client) {
        return new Builder(client, new OutageDetector(requireNonNull(client, "client")));
    }

    /** Starts a guard with this one's choices and listeners. The two learn of an outage together, and count apart. */
    public Builder toBuilder() {
        Builder builder = new Builder(client, outage).timeout(timeout).onOutage(local.policy()).alias(alias);
        builder.timeouts.putAll(timeouts);
        builder.policies.putAll(local.policies());
        builder.listeners.addAll(listeners);
        return builder;
    }

    /**
     * Asks for room, and waits for it only if the request has a {@code maxWait}. Leave the pass when the work ends.
     *
     * @throws RefusedException if the call may not go ahead now
     * @throws SluiceException after an interrupt, or for a mistake: a misspelt quota, a refused login, a wrong port,
     *     TLS settings that do not match, or a closed client
     */
    public Pass enter(QuotaRequest request) {
        Attempt attempt = new Attempt(request);
        if (attempt.skipsCluster()) {
            return attempt.decideLocally();
        }
        try {
            return attempt.granted(client.hold(attempt.request));
        } catch (SluiceException e) {
            return attempt.failed(e);
        }
    }

    /** Like {@link #enter}, and never blocks. Cancelling the future withdraws the request, and holds nothing. */
    public CompletableFuture<Pass> enterAsync(QuotaRequest request) {
        Attempt attempt = new Attempt(request);
        CompletableFuture<Pass> result = new CompletableFuture<>();
        if (attempt.skipsCluster()) {
            complete(result, attempt::decideLocally);
            return result;
        }
        CompletableFuture<Permit> held = client.holdAsync(attempt.request);
        held.whenComplete((permit, failure) -> {
            if (failure == null) {
                complete(result, () -> attempt.granted(permit));
            } else if (failure instanceof SluiceException e) {
                complete(result, () -> attempt.failed(e));
            } else {
                result.completeExceptionally(failure);
            }
        });
        result.whenComplete((pass, failure) -> {
            if (!held.isDone()) {
                held.cancel(false);
            }
        });
        return result;
    }

    private static void complete(CompletableFuture<Pass> result, Supplier<Pass> decision) {
        try {
            Pass pass = decision.get();
            if (!result.complete(pass)) {
                pass.leaveAsync(Permit.Outcome.ABANDONED);
            }
        } catch (RuntimeException e) {
            result.completeExceptionally(e);
        }
    }

    /** One call's way to a pass or a refusal. */
    private final class Attempt {
        private final long began = System.nanoTime();
        private final QuotaRequest request;
        /** The shortest of its quotas' timeouts. */
        private Duration patience = LONGEST;

        Attempt(QuotaRequest asked) {
            if (asked.timeout().isPresent() || asked.maxSilence().isPresent()) {
                throw new IllegalArgumentException("a guard sets the timeout of its requests; give it to its builder");
            }
            for (String quota : asked.quotas()) {
                Duration own = timeouts.getOrDefault(quota, timeouts.get(alias.apply(quota)));
                patience = min(patience, own == null ? timeout : own);
            }
            Duration wait = min(asked.maxWait().orElse(Duration.ZERO), LONGEST);
            request = Requests.bounded(asked).maxWait(wait).maxSilence(patience);
        }

        boolean skipsCluster() {
            return outage.hasLasted(patience);
        }

        Pass granted(Permit permit) {
            report(GuardEvent.Result.GRANTED, "", "", false);
            permit.lost().thenRun(() -> errors.warn(
                    "A running call has lost its permit with its connection, so the limit may be exceeded", request));
            return new Pass(request, permit.grant(), false, new ClusterLease(permit, patience, outage, errors));
        }

        Pass failed(SluiceException failure) {
            // Were that an outage, a flood of calls would switch the guard off.
            if (failure instanceof SluiceException.Overloaded overloaded && overloaded.isByClient()) {
                errors.add("Calls are refused because this process has too many under way", request, failure);
                report(GuardEvent.Result.REFUSED, ErrorCodes.UNAVAILABLE, "", false);
                throw RefusedException.behind();
            }
            if (isUnanswered(failure)) {
                outage.begin(failure, failure.getCause() instanceof TimeoutException ? patience : Duration.ZERO);
                return decideLocally();
            }
            if (!(failure instanceof SluiceException.QuotaRefusal || failure instanceof SluiceException.Canceled)) {
                errors.add("Quotas cannot be asked", request, failure);
            }
            // No room for a key is no outage, or a flood of new keys would switch the guard off.
            if (failure instanceof SluiceException.QuotaRefusal || failure instanceof SluiceException.Full) {
                report(GuardEvent.Result.REFUSED, failure.code(), failure.limit().orElse(""), false);
                throw RefusedException.byCluster(failure);
            }
            report(GuardEvent.Result.FAILED, failure.code(), "", false);
            throw QuotaMistake.mark(failure, request);
        }

        Pass decideLocally() {
            try {
                Pass pass = local.admit(request);
                report(GuardEvent.Result.GRANTED, "", "", true);
                return pass;
            } catch (RefusedException e) {
                report(GuardEvent.Result.REFUSED, e.code(), e.limit().orElse(""), true);
                throw e;
            }
        }

        private void report(GuardEvent.Result result, String code, String limit, boolean duringOutage) {
            if (listeners.isEmpty()) {
                return;
            }
            Duration waited = Duration.ofNanos(System.nanoTime() - began);
            GuardEvent event = new GuardEvent(request.quotas(), result, code, limit, duringOutage, waited);
            for (GuardListener listener : listeners) {
                try {
                    listener.decided(event);
                } catch (RuntimeException e) {
                    errors.add("A guard's listener fails", request, e);
                }
            }
        }
    }

    /** Whether the failure is about the cluster's state, and not the request. */
    private static boolean isUnanswered(SluiceException failure) {
        return !OutageDetector.isMistake(failure) && switch (failure.code()) {
            case ErrorCodes.UNAVAILABLE, ErrorCodes.OVERLOADED, ErrorCodes.OUTCOME_UNKNOWN -> true;
            default -> failure.getCause() instanceof TimeoutException;
        };
    }

    private static Duration min(Duration a, Duration b) {
        return a.compareTo(b) <= 0 ? a : b;
    }

    /** Says what a guard does when the cluster gives no answer. */
    public static final class Builder {
        private final SluiceClient client;
        private final OutageDetector outage;
        private final Map<String, Duration> timeouts = new HashMap<>();
        private final Map<String, OutagePolicy> policies = new HashMap<>();
        private final List<GuardListener> listeners = new ArrayList<>();
        private UnaryOperator<String> alias = UnaryOperator.identity();
        private Duration timeout = DEFAULT_TIMEOUT;
        private OutagePolicy policy = OutagePolicy.refuse();

        private Builder(SluiceClient client, OutageDetector outage) {
            this.client = client;
            this.outage = outage;
        }

        /**
         * How long the cluster may answer none of the client's requests, beyond any wait for room, before it counts as
         * unreachable. Only the calls that are under way when an outage begins wait that long. While it answers others,
         * a late call waits for up to 10 s more, and is then refused under any policy.
         */
        public Builder timeout(Duration limit) {
            timeout = positive(limit);
            return this;
        }

        /** Gives one quota a timeout of its own. A call for several quotas has the shortest of theirs. */
        public Builder timeout(String quota, Duration limit) {
            timeouts.put(requireNonNull(quota, "quota"), positive(limit));
            return this;
        }

        /**
         * What stands in for each quota that has no policy of its own. A local limit counts the request's
         * {@code cost}, and not those of {@code costFor}, which may be in other units.
         */
        public Builder onOutage(OutagePolicy choice) {
            policy = requireNonNull(choice, "choice");
            return this;
        }

        /** What stands in for one quota. A local limit counts that quota's own cost, and settles its estimates. */
        public Builder onOutage(String quota, OutagePolicy choice) {
            policies.put(requireNonNull(quota, "quota"), requireNonNull(choice, "choice"));
            return this;
        }

        /** Maps a quota to the name whose timeout and policy it takes, where it has none under its own. */
        public Builder alias(UnaryOperator<String> nameOf) {
            alias = requireNonNull(nameOf, "nameOf");
            return this;
        }

        /** Adds a listener. */
        public Builder listener(GuardListener listener) {
            listeners.add(requireNonNull(listener, "listener"));
            return this;
        }

        /** Makes the guard. */
        public Guard build() {
            return new Guard(this);
        }

        private static Duration positive(Duration limit) {
            if (limit.isNegative() || limit.isZero()) {
                throw new IllegalArgumentException("the timeout is " + limit + "; give a positive one, such as 250 ms");
            }
            return limit;
        }
    }
}
