import java.util.Map;

/** One connection of a program. */
interface Client {
    /** Carries out any step but a take. */
    void perform(Step step) throws Exception;

    /** Describes the consumer's next message, or returns null if none comes in time. */
    Map<String, String> receive(String consumer, long millis) throws Exception;
}
