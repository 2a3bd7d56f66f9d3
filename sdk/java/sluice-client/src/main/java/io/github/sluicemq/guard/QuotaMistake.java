package io.github.sluicemq.guard;

import io.github.sluicemq.ErrorCodes;
import io.github.sluicemq.QuotaRequest;
import io.github.sluicemq.SluiceException;
import java.util.Set;

/**
 * The cause of a {@link SluiceException} that a guard throws until a quota's name, its definition or the user's rights
 * are mended. It tells that failure from one of the guarded work, which may have the same code.
 */
public final class QuotaMistake extends RuntimeException {
    private static final long serialVersionUID = 1;
    private static final Set<String> CODES = Set.of(ErrorCodes.NOT_FOUND, ErrorCodes.BAD_REQUEST,
            ErrorCodes.PERMISSION_DENIED, ErrorCodes.UNAUTHENTICATED);

    private QuotaMistake(QuotaRequest request, SluiceException failure) {
        super("the quotas " + request.quotas() + " cannot be asked: " + failure.getMessage(), failure);
    }

    static SluiceException mark(SluiceException failure, QuotaRequest request) {
        return CODES.contains(failure.code())
                ? SluiceException.of(failure.code(), failure.getMessage(), new QuotaMistake(request, failure))
                : failure;
    }
}
