package io.github.sluicemq.guard;

import io.github.sluicemq.Grant;
import io.github.sluicemq.QuotaRequest;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.UnaryOperator;

/** Stands in for the cluster during an outage. */
final class LocalQuotas {
    /** Bounds a quota's keys with a counter of their own. Further ones share one, as evicting a key would refill it. */
    private static final int MAX_KEYS = 10_000;
    /** Bounds the quotas that the default policy counts apart, as their names may come from callers. */
    private static final int MAX_QUOTAS = 1_000;
    /** Keeps a flood of keys from making every call search for idle ones. */
    private static final long SWEEP_INTERVAL = Duration.ofSeconds(1).toNanos();

    private final OutagePolicy policy;
    private final Map<String, OutagePolicy> policies;
    private final UnaryOperator<String> alias;
    private final Map<String, Counters> byQuota = new HashMap<>();
    private final Counters otherQuotas;

    LocalQuotas(OutagePolicy policy, Map<String, OutagePolicy> policies, UnaryOperator<String> alias) {
        this.policy = policy;
        this.policies = policies;
        this.alias = alias;
        otherQuotas = new Counters(policy);
    }

    OutagePolicy policy() {
        return policy;
    }

    Map<String, OutagePolicy> policies() {
        return policies;
    }

    /** Charges all the quotas or none. */
    Pass admit(QuotaRequest request) {
        if (request.quotas().stream().anyMatch(quota -> policyOf(quota).kind == OutagePolicy.Kind.REFUSE)) {
            throw RefusedException.unavailable(request.quotas());
        }
        return charge(request);
    }

    private synchronized Pass charge(QuotaRequest request) {
        long now = System.nanoTime();
        List<Charge> charges = new ArrayList<>();
        for (String quota : new LinkedHashSet<>(request.quotas())) {
            if (policyOf(quota).kind != OutagePolicy.Kind.ALLOW) {
                long cost = hasOwnPolicy(quota) ? request.costOf(quota) : Requests.cost(request);
                charges.add(new Charge(quota, countersOf(quota).get(request.keyOf(quota), now), cost));
            }
        }
        refuseUnlessAllFit(charges);
        charges.forEach(charge -> charge.counter.add(charge.cost));
        Grant tightest = charges.stream().map(Charge::describe).min(Comparator.comparingLong(Grant::remaining))
                .orElse(Grant.NONE);
        return new Pass(request, tightest, true, (asked, outcome, used) -> end(asked, charges, now, used));
    }

    private void refuseUnlessAllFit(List<Charge> charges) {
        for (Charge charge : charges) {
            if (charge.cost > policyOf(charge.quota).limit) {
                throw RefusedException.overBurst(charge.describe(), charge.cost);
            }
        }
        Charge slowest = charges.stream().max(Comparator.comparing(Charge::waitForRoom)).orElse(null);
        if (slowest != null && !slowest.waitForRoom().isZero()) {
            throw RefusedException.usedUp(slowest.describe(), slowest.waitForRoom());
        }
    }

    private synchronized CompletableFuture<Void> end(QuotaRequest request, List<Charge> charges, long chargedAt,
            Map<String, Long> used) {
        for (Charge charge : charges) {
            if (!charge.counter.isRate()) {
                charge.counter.add(-charge.cost);
            } else if (hasOwnPolicy(charge.quota) && used.containsKey(charge.quota)) {
                // Its counter may have been swept since.
                countersOf(charge.quota).get(request.keyOf(charge.quota), System.nanoTime())
                        .settle(charge.cost, used.get(charge.quota), chargedAt);
            }
        }
        return CompletableFuture.completedFuture(null);
    }

    private OutagePolicy policyOf(String quota) {
        return policies.getOrDefault(quota, policies.getOrDefault(alias.apply(quota), policy));
    }

    private boolean hasOwnPolicy(String quota) {
        return policies.containsKey(quota) || policies.containsKey(alias.apply(quota));
    }

    private Counters countersOf(String quota) {
        if (byQuota.size() >= MAX_QUOTAS && !policies.containsKey(quota)) {
            return byQuota.getOrDefault(quota, otherQuotas);
        }
        return byQuota.computeIfAbsent(quota, name -> new Counters(policyOf(name)));
    }

    private record Charge(String quota, LocalCounter counter, long cost) {
        Duration waitForRoom() {
            return counter.waitFor(cost);
        }

        Grant describe() {
            return counter.describe(quota);
        }
    }

    /** The counters of one quota. */
    private static final class Counters {
        private final OutagePolicy policy;
        private final Map<String, LocalCounter> byKey = new HashMap<>();
        private final LocalCounter otherKeys;
        private long nextSweep = System.nanoTime() - SWEEP_INTERVAL;

        Counters(OutagePolicy policy) {
            this.policy = policy;
            otherKeys = new LocalCounter(policy, nextSweep);
        }

        LocalCounter get(String key, long now) {
            if (byKey.size() == MAX_KEYS && now - nextSweep >= 0) {
                nextSweep = now + SWEEP_INTERVAL;
                byKey.values().removeIf(counter -> counter.at(now).isIdle());
            }
            return (byKey.size() == MAX_KEYS ? byKey.getOrDefault(key, otherKeys)
                    : byKey.computeIfAbsent(key, added -> new LocalCounter(policy, now))).at(now);
        }
    }
}
