package io.github.sluicemq.spring;

import io.github.sluicemq.guard.RefusedException;
import java.lang.annotation.Documented;
import java.lang.annotation.ElementType;
import java.lang.annotation.Repeatable;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import org.springframework.core.Ordered;

/**
 * Runs a bean's method only if the cluster's quotas admit the call, be they rates, limits of concurrency or breakers.
 * Otherwise the call fails with a {@link RefusedException}, which a web service answers with 429.
 *
 * <pre>
 * &#64;RateLimited(value = "api", key = "#userId", fallback = "busy")
 * public Report report(String userId) { ... }
 * </pre>
 *
 * <p>Repeat it to give each quota a key and a cost of its own; all are charged or none. On a class or an interface it
 * covers the methods that have none of their own. A permit is held until the method returns, or until its asynchronous
 * result ends. As with all of Spring's proxies, a call from within the same bean is not seen.
 *
 * <p>Expressions are SpEL. They have the arguments as {@code #name} or {@code #p0}, beans as {@code @name}, and
 * {@code methodName} and {@code target}. Names, expressions and the wait may hold {@code ${placeholders}}.
 */
@Documented
@Retention(RetentionPolicy.RUNTIME)
@Target({ElementType.METHOD, ElementType.TYPE})
@Repeatable(RateLimited.List.class)
public @interface RateLimited {
    /** The order of its advice: within method security, and around caches and transactions. */
    int ORDER = Ordered.LOWEST_PRECEDENCE - 1000;

    /** The names of the quotas. */
    String[] value();

    /** An expression that picks the counter of a quota that is per key. If it gives null, the call fails. */
    String key() default "";

    /** An expression for the units to charge; 1 by default. A fraction is rounded up, and below 0 the call fails. */
    String cost() default "";

    /**
     * An expression for the real cost, which makes {@link #cost} an estimate. It is evaluated after a success, with the
     * returned value, or the last value of an asynchronous result, as {@code #result}.
     */
    String used() default "";

    /** Makes {@link #cost} an estimate that the method corrects by a {@code Reservation}. */
    boolean reserve() default false;

    /** How long a call may wait for room, such as {@code "2s"}. By default it is refused at once. */
    String maxWait() default "";

    /**
     * The name of a method of the same bean that answers a refused call. It has the same return type, and the same
     * parameters or none. It may take the {@link RefusedException} last.
     */
    String fallback() default "";

    /**
     * The only exceptions that a breaker counts as failures. By default all do, except those that a controller answers
     * with a 4xx.
     */
    Class<? extends Throwable>[] failOn() default {};

    /** Exceptions that a breaker counts neither way. They go before {@link #failOn}. */
    Class<? extends Throwable>[] ignore() default {};

    /** Holds the repeated annotation. */
    @Documented
    @Retention(RetentionPolicy.RUNTIME)
    @Target({ElementType.METHOD, ElementType.TYPE})
    @interface List {
        /** The annotations. */
        RateLimited[] value();
    }
}
