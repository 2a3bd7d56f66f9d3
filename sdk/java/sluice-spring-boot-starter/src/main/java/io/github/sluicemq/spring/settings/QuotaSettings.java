package io.github.sluicemq.spring.settings;

import static java.util.stream.Collectors.joining;

import io.github.sluicemq.guard.Guard;
import io.github.sluicemq.guard.OutagePolicy;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.IntStream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.boot.context.properties.bind.Bindable;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.boot.context.properties.source.ConfigurationPropertyName;
import org.springframework.boot.context.properties.source.ConfigurationPropertyName.Form;
import org.springframework.boot.context.properties.source.ConfigurationPropertySource;
import org.springframework.boot.context.properties.source.ConfigurationPropertySources;
import org.springframework.boot.context.properties.source.IterableConfigurationPropertySource;
import org.springframework.core.env.Environment;

/**
 * The properties under {@code sluice.guard.quotas}. Bound to a map, {@code SLUICE_GUARD_QUOTAS_SEARCH_V2_OUTAGE} would
 * be lost, as no variable can spell the quota "search-v2".
 */
public final class QuotaSettings {
    private static final Logger LOG = LoggerFactory.getLogger(QuotaSettings.class);
    private static final ConfigurationPropertyName PREFIX = ConfigurationPropertyName.of("sluice.guard.quotas");

    private final Binder binder;
    private final List<Setting> settings = new ArrayList<>();
    /** The first spelling of each folded name. */
    private final Map<String, String> spellings = new LinkedHashMap<>();

    /** The source of the lowest rank overrides the others. */
    private record Setting(String quota, String field, int rank, ConfigurationPropertyName property) {
    }

    /** Finds the properties. */
    public QuotaSettings(Environment environment) {
        binder = Binder.get(environment);
        int rank = 0;
        for (ConfigurationPropertySource source : ConfigurationPropertySources.get(environment)) {
            if (source instanceof IterableConfigurationPropertySource names) {
                for (ConfigurationPropertyName name : names.filter(PREFIX::isAncestorOf)) {
                    add(name, rank);
                }
            }
            rank++;
        }
    }

    /** Gives a guard the settings, for every spelling of each quota's name. */
    public void applyTo(Guard.Builder guard) {
        for (String quota : settings.stream().map(Setting::quota).distinct().toList()) {
            propertyOf(quota, "timeout").flatMap(this::timeout).ifPresent(timeout -> guard.timeout(quota, timeout));
            propertyOf(quota, "outage").ifPresent(property -> binder.bind(property, Bindable.of(OutagePolicy.class))
                    .ifBound(policy -> guard.onOutage(quota, policy)));
        }
        if (!spellings.isEmpty()) {
            guard.alias(quota -> spellings.getOrDefault(Names.fold(quota), quota));
        }
    }

    /** Only a warning, as routes, rules and the callers of the guard name their quotas at run time. */
    public void warnOfOthersThan(Collection<String> annotated) {
        Set<String> used = Set.copyOf(annotated.stream().map(Names::fold).toList());
        spellings.forEach((folded, quota) -> {
            if (!used.contains(folded)) {
                LOG.warn("{} has settings for \"{}\", which no @RateLimited names; unless a route, a rule or a call of "
                        + "the Guard does, mend the name{}", PREFIX, quota,
                        Names.nearest(quota, annotated).map(nearest -> ": the nearest is \"" + nearest + "\"")
                                .orElse(""));
            }
        });
    }

    private void add(ConfigurationPropertyName name, int rank) {
        String quota = IntStream.range(PREFIX.getNumberOfElements(), name.getNumberOfElements() - 1)
                .mapToObj(i -> name.getElement(i, Form.ORIGINAL)).collect(joining("."));
        if (!quota.isEmpty()) {
            settings.add(new Setting(quota, name.getLastElement(Form.UNIFORM), rank, name));
            spellings.putIfAbsent(Names.fold(quota), quota);
        }
    }

    /** Within one source, a quota's very name goes before another spelling. */
    private Optional<ConfigurationPropertyName> propertyOf(String quota, String field) {
        return settings.stream()
                .filter(setting -> setting.field.equals(field) && Names.fold(setting.quota).equals(Names.fold(quota)))
                .min(Comparator.comparingInt(Setting::rank).thenComparing(setting -> !setting.quota.equals(quota)))
                .map(Setting::property);
    }

    private Optional<Duration> timeout(ConfigurationPropertyName property) {
        Durations.requireUnit(binder, property);
        Duration timeout = binder.bind(property, Bindable.of(Duration.class)).orElse(null);
        if (timeout != null && (timeout.isNegative() || timeout.isZero())) {
            throw new IllegalArgumentException(
                    property + " is " + timeout.toMillis() + "ms; give a positive time, such as 2s");
        }
        return Optional.ofNullable(timeout);
    }
}
