import java.util.Arrays;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;

/** One line of a program: a verb, the client that acts, and options. */
record Step(String verb, String client, Map<String, String> options) {
    static Step parse(String line) {
        String[] words = line.split("\t");
        return new Step(words[0], words[1], Arrays.stream(words).skip(2).map(word -> word.split("=", 2))
            .collect(Collectors.toMap(pair -> pair[0], pair -> pair[1], (a, b) -> b, TreeMap::new)));
    }

    String get(String option) {
        return options.get(option);
    }

    boolean has(String option) {
        return options.containsKey(option);
    }

    int number(String option, int otherwise) {
        return has(option) ? Integer.parseInt(get(option)) : otherwise;
    }
}
