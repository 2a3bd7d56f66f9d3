package io.github.sluicemq.spring.dubbo;

import static java.util.Objects.requireNonNullElse;

import io.github.sluicemq.QuotaRequest;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import org.apache.dubbo.common.constants.CommonConstants;
import org.apache.dubbo.rpc.Invocation;
import org.apache.dubbo.rpc.RpcContext;
import org.apache.dubbo.rpc.support.RpcUtils;
import org.springframework.boot.convert.DurationStyle;

/** What the parameters of a method ask for each call. */
record CallQuota(QuotaRequest request, Function<Invocation, String> key) {
    static final String QUOTA = "sluice.quota";
    static final String KEY = "sluice.key";
    static final String COST = "sluice.cost";
    static final String WAIT = "sluice.wait";
    static final List<String> PARAMETERS = List.of(QUOTA, KEY, COST, WAIT);
    private static final String NONE = "none";

    /** Whether a value of {@link #QUOTA}, which may be null, names any. With "none" an inherited one is lifted. */
    static boolean namesQuota(String value) {
        return value != null && !value.strip().equals(NONE);
    }

    /** Reads them from a function that gives null for one that is not set. */
    static CallQuota read(UnaryOperator<String> parameters) {
        QuotaRequest request = QuotaRequest.of(parameters.apply(QUOTA))
                .cost(number(COST, requireNonNullElse(parameters.apply(COST), "1")))
                .maxWait(DurationStyle.detectAndParse(requireNonNullElse(parameters.apply(WAIT), "0")));
        return new CallQuota(request, keyOf(requireNonNullElse(parameters.apply(KEY), NONE)));
    }

    QuotaRequest requestFor(Invocation call) {
        return request.key(key.apply(call));
    }

    /** Calls that lack their key share one counter, so that leaving it out gains nothing. */
    private static Function<Invocation, String> keyOf(String source) {
        String[] words = source.split(":", 2);
        String detail = words.length == 2 ? words[1].strip() : "";
        if (source.equals(NONE)) {
            return call -> "";
        }
        if (source.equals("application")) {
            return CallQuota::application;
        }
        if (words[0].equals("attachment") && !detail.isEmpty()) {
            return call -> Objects.toString(call.getObjectAttachment(detail), "");
        }
        if (words[0].equals("argument")) {
            long index = number(KEY, detail);
            return call -> argument(call, index);
        }
        throw new IllegalArgumentException(
                KEY + " is \"" + source + "\"; write argument:0, attachment:NAME, application or none");
    }

    /** A consumer has put its own name among the attachments that it is about to send. */
    private static String application(Invocation call) {
        String name = call.getAttachment(CommonConstants.REMOTE_APPLICATION_KEY);
        return name != null ? name : requireNonNullElse(RpcContext.getServiceContext().getRemoteApplicationName(), "");
    }

    private static String argument(Invocation call, long index) {
        Object[] arguments = requireNonNullElse(RpcUtils.getArguments(call), new Object[0]);
        if (index >= arguments.length) {
            throw new IllegalArgumentException(KEY + " is argument:" + index + ", and the method has "
                    + arguments.length + " arguments; they count from 0, and a method may have a key of its own");
        }
        Object value = arguments[(int) index];
        if (value instanceof byte[] bytes) {
            return Arrays.toString(bytes);
        }
        // The text of such an object differs for each call, which would give each a fresh counter.
        if (value != null && value.toString().endsWith("@" + Integer.toHexString(System.identityHashCode(value)))) {
            throw new IllegalArgumentException(KEY + " is argument:" + index + ", a " + value.getClass().getTypeName()
                    + ", which has no toString to make a key of; give it one, or use an attachment");
        }
        return Objects.toString(value, "");
    }

    private static long number(String parameter, String text) {
        try {
            return Integer.toUnsignedLong(Integer.parseUnsignedInt(text));
        } catch (NumberFormatException e) {
            throw new IllegalArgumentException(parameter + " has \"" + text + "\"; give a whole number from 0", e);
        }
    }
}
