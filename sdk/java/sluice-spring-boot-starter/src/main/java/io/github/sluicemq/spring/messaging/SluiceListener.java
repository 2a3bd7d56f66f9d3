package io.github.sluicemq.spring.messaging;

import io.github.sluicemq.Delivery;
import io.github.sluicemq.HopelessException;
import io.github.sluicemq.SnoozeException;
import java.lang.annotation.Documented;
import java.lang.annotation.ElementType;
import java.lang.annotation.Repeatable;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/**
 * Calls a bean's method for each message of a queue or a topic.
 *
 * <pre>
 * &#64;SluiceListener(value = "emails", concurrency = "5-100")
 * public void send(Email email, &#64;Header(SluiceHeaders.KEY) String tenant) { ... }
 * </pre>
 *
 * <p>The method may take the payload (as {@code byte[]}, {@code String} or a JSON type), Spring's {@code Message} of
 * it, {@code @Header} and {@code @Headers} parameters, and the {@link Delivery}. It returns nothing, or a
 * {@code CompletionStage} or {@code Mono} whose end counts as its own.
 *
 * <p>Returning acks the message. Throwing spends an attempt, unless it is a {@link SnoozeException}, a
 * {@link HopelessException} or a quota's refusal, which snoozes. A message that cannot be converted is dead-lettered.
 *
 * <p>Each attribute may hold {@code ${placeholders}} and <code>#{expressions}</code>.
 */
@Documented
@Retention(RetentionPolicy.RUNTIME)
@Target({ElementType.METHOD, ElementType.ANNOTATION_TYPE})
@Repeatable(SluiceListener.List.class)
public @interface SluiceListener {
    /** The queue, or a pattern or list of queues. Give either this or a {@link #topic}. */
    String value() default "";

    /** The topic, or a pattern or list of topics. */
    String topic() default "";

    /** The name of a subscription that keeps the topic's messages for its listeners, who share them. */
    String durable() default "";

    /** How many messages to handle at once, such as {@code "8"}, or a range such as {@code "5-100"}. */
    String concurrency() default "1";

    /** The most messages to hold unstarted, in place of the URL's or the policy's. It is seldom needed. */
    String prefetch() default "";

    /** Holds the repeated annotation. */
    @Documented
    @Retention(RetentionPolicy.RUNTIME)
    @Target({ElementType.METHOD, ElementType.ANNOTATION_TYPE})
    @interface List {
        /** The annotations. */
        SluiceListener[] value();
    }
}
