package io.github.sluicemq.spring.observability;

import io.github.sluicemq.guard.GuardEvent;
import io.github.sluicemq.guard.GuardListener;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Timer;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** Counts and times the guard's decisions, for each quota. */
final class QuotaMetrics implements GuardListener {
    private final MeterRegistry registry;
    private final BoundedNames quotas = new BoundedNames();
    /** Spares each call the building of a meter's id. */
    private final Map<Series, Timer> timers = new ConcurrentHashMap<>();

    private record Series(String quota, GuardEvent.Result result, String code, boolean duringOutage) {
    }

    QuotaMetrics(MeterRegistry registry) {
        this.registry = registry;
    }

    /** Of several quotas, only the one that had no room counts the refusal. */
    @Override
    public void decided(GuardEvent event) {
        for (String quota : event.quotas().contains(event.limit()) ? List.of(event.limit()) : event.quotas()) {
            Series series = new Series(quotas.tagFor(quota), event.result(), event.code(), event.duringOutage());
            timers.computeIfAbsent(series, this::register).record(event.waited());
        }
    }

    private Timer register(Series series) {
        return Timer.builder("sluice.quota.decisions")
                .description("Decisions on calls that asked a quota, and how long they took")
                .tag("quota", series.quota())
                .tag("result", series.result().name().toLowerCase(Locale.ROOT))
                .tag("code", series.code().isEmpty() ? "none" : series.code())
                .tag("outage", Boolean.toString(series.duringOutage()))
                .register(registry);
    }
}
