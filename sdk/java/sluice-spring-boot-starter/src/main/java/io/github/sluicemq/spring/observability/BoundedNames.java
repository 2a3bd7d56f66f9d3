package io.github.sluicemq.spring.observability;

import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/** Keeps a tag to few values, as a service may well have a queue or a quota for each of its tenants. */
final class BoundedNames {
    static final int MAX = 100;
    /** No queue or quota can have this name. */
    static final String OTHERS = "*";

    private final Set<String> known = ConcurrentHashMap.newKeySet();

    /** The name itself if it is among the first that were seen. */
    String tagFor(String name) {
        return known.contains(name) || known.size() < MAX && admit(name) ? name : OTHERS;
    }

    private synchronized boolean admit(String name) {
        if (known.size() < MAX) {
            known.add(name);
        }
        return known.contains(name);
    }
}
