package io.github.sluicemq;

/** The values of {@link SluiceException#code()}. They never change, but later releases may add others. */
public final class ErrorCodes {
    public static final String BAD_REQUEST = "bad_request";
    public static final String TOO_LARGE = "too_large";
    public static final String NOT_FOUND = "not_found";
    public static final String STORE_FULL = "store_full";
    public static final String TEMP_FULL = "temp_full";
    public static final String QUEUE_FULL = "queue_full";
    public static final String METADATA_FULL = "metadata_full";
    public static final String DISK_FULL = "disk_full";
    public static final String QUOTA_EXCEEDED = "quota_exceeded";
    public static final String OVER_BURST = "over_burst";
    public static final String BREAKER_OPEN = "breaker_open";
    public static final String LEASE_EXPIRED = "lease_expired";
    public static final String OUTCOME_UNKNOWN = "outcome_unknown";
    public static final String CANCELED = "canceled";
    public static final String OVERLOADED = "overloaded";
    public static final String UNAVAILABLE = "unavailable";
    public static final String UNAUTHENTICATED = "unauthenticated";
    public static final String PERMISSION_DENIED = "permission_denied";
    /** Given by the client itself, never by a node. */
    public static final String CLOSED = "closed";

    private ErrorCodes() {
    }
}
