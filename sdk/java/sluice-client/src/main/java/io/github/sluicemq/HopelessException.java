package io.github.sluicemq;

/** Thrown by a handler to dead-letter its message now, as no further attempt could succeed. */
public class HopelessException extends RuntimeException {
    private static final long serialVersionUID = 1;

    /** The reason is kept with the dead letter. */
    public HopelessException(String reason) {
        super(reason);
    }

    /** The reason is kept with the dead letter. */
    public HopelessException(String reason, Throwable cause) {
        super(reason, cause);
    }

    /** The cause's type and message are the reason. */
    public HopelessException(Throwable cause) {
        super(cause);
    }
}
