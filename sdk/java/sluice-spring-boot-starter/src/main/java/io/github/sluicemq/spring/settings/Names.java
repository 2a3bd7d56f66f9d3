package io.github.sluicemq.spring.settings;

import java.util.Collection;
import java.util.Comparator;
import java.util.Optional;
import java.util.stream.IntStream;

/** Compares names as Boot's relaxed binding does. */
final class Names {
    private Names() {
    }

    /** Only the letters and digits, in lower case, which is all that an environment variable can keep. */
    static String fold(String name) {
        StringBuilder folded = new StringBuilder(name.length());
        name.codePoints().filter(Character::isLetterOrDigit).map(Character::toLowerCase)
                .forEach(folded::appendCodePoint);
        return folded.toString();
    }

    /** A name that merely lacks a part, as "sluice.outage" does, is nearer than any that is spelt otherwise. */
    static Optional<String> nearest(String name, Collection<String> known) {
        String last = fold(name.substring(name.lastIndexOf('.') + 1));
        return known.stream().min(Comparator
                .comparing((String other) -> !fold(other.substring(other.lastIndexOf('.') + 1)).startsWith(last))
                .thenComparingInt(other -> distance(fold(name), fold(other)))
                .thenComparing(Comparator.naturalOrder()));
    }

    /** Levenshtein's. */
    private static int distance(String a, String b) {
        int[] row = IntStream.rangeClosed(0, b.length()).toArray();
        for (int i = 1; i <= a.length(); i++) {
            int diagonal = row[0];
            row[0] = i;
            for (int j = 1; j <= b.length(); j++) {
                int replaced = diagonal + (a.charAt(i - 1) == b.charAt(j - 1) ? 0 : 1);
                diagonal = row[j];
                row[j] = Math.min(replaced, Math.min(row[j], row[j - 1]) + 1);
            }
        }
        return row[b.length()];
    }
}
