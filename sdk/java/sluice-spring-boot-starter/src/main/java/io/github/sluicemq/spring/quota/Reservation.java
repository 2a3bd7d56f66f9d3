package io.github.sluicemq.spring.quota;

import io.github.sluicemq.guard.Pass;

/**
 * The estimate that a call under {@code @RateLimited(reserve = true)} was charged, and the way to correct it.
 *
 * <pre>{@code Reservation.of("tokens").used(answer.tokens());}</pre>
 */
public final class Reservation {
    private static final ThreadLocal<Scope> INNERMOST = new ThreadLocal<>();

    private final Pass pass;
    private final String quota;

    private Reservation(Pass pass, String quota) {
        this.pass = pass;
        this.quota = quota;
    }

    /**
     * The reservation of the method that runs on this thread, or of one that has called it. A method with an
     * asynchronous result takes it before it returns, and may then use it on any thread until that result ends.
     */
    public static Reservation of(String quota) {
        for (Scope scope = INNERMOST.get(); scope != null; scope = scope.outer) {
            if (scope.method.reserves(quota)) {
                return new Reservation(scope.pass, quota);
            }
        }
        throw new IllegalStateException("no call on this thread has an estimate for quota \"" + quota
                + "\"; give its @RateLimited reserve = true, and take the reservation before the method returns");
    }

    /** Reports the real cost. The last report is settled when the call ends, also if it fails or is cancelled. */
    public void used(long units) {
        pass.used(quota, units);
    }

    static Object during(LimitedMethod method, Pass pass, Call.Body body) throws Throwable {
        Scope outer = INNERMOST.get();
        INNERMOST.set(new Scope(method, pass, outer));
        try {
            return body.run();
        } finally {
            INNERMOST.set(outer);
        }
    }

    private record Scope(LimitedMethod method, Pass pass, Scope outer) {
    }
}
