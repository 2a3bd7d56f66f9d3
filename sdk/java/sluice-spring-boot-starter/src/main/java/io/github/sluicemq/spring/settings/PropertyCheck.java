package io.github.sluicemq.spring.settings;

import static java.util.stream.Collectors.joining;

import java.lang.reflect.RecordComponent;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.boot.context.properties.bind.DataObjectPropertyName;
import org.springframework.boot.context.properties.source.ConfigurationPropertyName;
import org.springframework.boot.context.properties.source.ConfigurationPropertyName.Form;
import org.springframework.boot.context.properties.source.ConfigurationPropertySource;
import org.springframework.boot.context.properties.source.ConfigurationPropertySources;
import org.springframework.boot.context.properties.source.IterableConfigurationPropertySource;
import org.springframework.boot.context.properties.source.UnboundElementsSourceFilter;
import org.springframework.core.ResolvableType;
import org.springframework.core.annotation.AnnotatedElementUtils;
import org.springframework.core.env.Environment;

/** Fails the start for a name under {@code sluice} that nothing reads, and for a time with no unit. */
public final class PropertyCheck {
    private static final ConfigurationPropertyName ROOT = ConfigurationPropertyName.of("sluice");
    /** Stands for the key of a map. */
    private static final String KEY = "NAME";

    /** Each known name, and the uniform names that it stands for. */
    private final Map<String, Pattern> known = new HashMap<>();
    private final List<String> times = new ArrayList<>();

    /** Takes the records that hold properties, and the names of those that only a condition reads. */
    public PropertyCheck(List<Class<?>> records, List<String> switches) {
        records.forEach(type -> add(AnnotatedElementUtils.getMergedAnnotation(type, ConfigurationProperties.class)
                .prefix(), ResolvableType.forClass(type)));
        switches.forEach(name -> add(name, ResolvableType.forClass(Boolean.class)));
    }

    /** Unknown names may stand in the process's environment, which the server and the command line use too. */
    public void check(Environment environment) {
        List<String> mistakes = new ArrayList<>();
        for (ConfigurationPropertySource source : ConfigurationPropertySources.get(environment)) {
            if (source instanceof IterableConfigurationPropertySource names
                    && new UnboundElementsSourceFilter().apply(source)) {
                names.stream().filter(ROOT::isAncestorOf).filter(name -> !isKnown(name, source))
                        .forEach(name -> mistakes.add(explain(name)));
            }
        }
        if (!mistakes.isEmpty()) {
            throw new IllegalArgumentException(String.join("\n", mistakes));
        }
        Binder binder = Binder.get(environment);
        times.forEach(name -> Durations.requireUnit(binder, ConfigurationPropertyName.of(name)));
    }

    private void add(String name, ResolvableType type) {
        Class<?> raw = type.toClass();
        if (raw.isRecord()) {
            for (RecordComponent component : raw.getRecordComponents()) {
                add(name + "." + DataObjectPropertyName.toDashedForm(component.getName()),
                        ResolvableType.forType(component.getGenericType()));
            }
        } else if (raw == Map.class) {
            add(name + "." + KEY, type.getGeneric(1));
        } else {
            known.put(name, Pattern.compile(name.replace("-", "").replace(".", "\\.").replace(KEY, ".+")
                    + (Collection.class.isAssignableFrom(raw) ? "(\\.\\d+)?" : "")));
            if (raw == Duration.class && !name.contains(KEY)) {
                times.add(name);
            }
        }
    }

    /** A section of YAML with nothing in it is an empty value. */
    private boolean isKnown(ConfigurationPropertyName name, ConfigurationPropertySource source) {
        String uniform = IntStream.range(0, name.getNumberOfElements())
                .mapToObj(i -> name.getElement(i, Form.UNIFORM)).collect(joining("."));
        return known.values().stream().anyMatch(pattern -> pattern.matcher(uniform).matches())
                || known.keySet().stream().anyMatch(other -> other.startsWith(name + "."))
                        && source.getConfigurationProperty(name).getValue().toString().isEmpty();
    }

    /** It repeats no value, which may be a password. */
    private String explain(ConfigurationPropertyName name) {
        List<String> candidates = known.keySet().stream().map(other -> withKeyOf(name, other)).toList();
        return "there is no property " + name + "; remove it, or mend its name: the nearest is "
                + Names.nearest(name.toString(), candidates).orElseThrow();
    }

    private static String withKeyOf(ConfigurationPropertyName name, String candidate) {
        int start = candidate.indexOf(KEY);
        String written = name.toString();
        return start > 0 && written.startsWith(candidate.substring(0, start)) && written.lastIndexOf('.') > start
                ? candidate.replace(KEY, written.substring(start, written.lastIndexOf('.'))) : candidate;
    }
}
