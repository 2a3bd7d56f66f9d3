package io.github.sluicemq.spring.settings;

import org.springframework.boot.context.properties.bind.Bindable;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.boot.context.properties.source.ConfigurationPropertyName;

/** Boot takes a bare 2 for milliseconds, where most who write it mean seconds. */
public final class Durations {
    private Durations() {
    }

    /** Whether the text is a bare number other than 0. */
    public static boolean lacksUnit(String text) {
        return text.strip().matches("[+-]?0*[1-9]\\d*");
    }

    static void requireUnit(Binder binder, ConfigurationPropertyName name) {
        String text = binder.bind(name, Bindable.of(String.class)).orElse("").strip();
        if (lacksUnit(text)) {
            throw new IllegalArgumentException(
                    name + " is " + text + ", which has no unit; write " + text + "s or " + text + "ms");
        }
    }
}
