package io.github.sluicemq.spring.dubbo;

import io.github.sluicemq.guard.RefusedException;
import org.apache.dubbo.common.constants.CommonConstants;
import org.apache.dubbo.common.extension.Activate;
import org.apache.dubbo.rpc.Filter;
import org.apache.dubbo.rpc.Invocation;
import org.apache.dubbo.rpc.Invoker;
import org.apache.dubbo.rpc.Result;
import org.apache.dubbo.rpc.RpcException;

/**
 * Carries a provider's refusal past two of Dubbo's own filters, both of order 0. The provider's ExceptionFilter would
 * log each refusal as an error. The consumer's RpcExceptionFilter would too, and the caller would get an exception
 * without the limit's code. Neither touches a checked exception, so between these filters a refusal is one.
 */
public final class RefusalFilters {
    private RefusalFilters() {
    }

    static final class Wrapped extends Exception {
        private static final long serialVersionUID = 1;

        Wrapped(String message) {
            super(message, null, false, false);
        }
    }

    /** Wraps a refusal as it arrives. With Protobuf messages, Triple has made a network fault of it. */
    @Activate(group = CommonConstants.CONSUMER, order = 1)
    public static final class Wrap extends ResponseFilter {
        @Override
        public void onResponse(Result result, Invoker<?> invoker, Invocation invocation) {
            if (DubboRefusal.of(result.getException()).isPresent()) {
                result.setException(new Wrapped(result.getException().getMessage()));
            }
        }
    }

    /** Wraps a refusal that the service itself has thrown, as a method with {@code @RateLimited} does. */
    @Activate(group = CommonConstants.PROVIDER, order = 1)
    public static final class WrapThrown extends ResponseFilter {
        @Override
        public void onResponse(Result result, Invoker<?> invoker, Invocation invocation) {
            if (result.getException() instanceof RefusedException refusal) {
                result.setException(new Wrapped(DubboRefusal.describe(refusal)));
            }
        }
    }

    /** Makes Dubbo's limit exception of a wrapped refusal. */
    @Activate(group = {CommonConstants.PROVIDER, CommonConstants.CONSUMER}, order = -1)
    public static final class Unwrap extends ResponseFilter {
        @Override
        public void onResponse(Result result, Invoker<?> invoker, Invocation invocation) {
            if (result.getException() instanceof Wrapped refusal) {
                result.setException(limitException(refusal.getMessage()));
            }
        }
    }

    static RpcException limitException(String message) {
        return new RpcException(RpcException.LIMIT_EXCEEDED_EXCEPTION, message);
    }

    private abstract static class ResponseFilter implements Filter, Filter.Listener {
        @Override
        public Result invoke(Invoker<?> invoker, Invocation invocation) {
            return invoker.invoke(invocation);
        }

        @Override
        public void onError(Throwable failure, Invoker<?> invoker, Invocation invocation) {
            // A refusal is a response, and is never thrown.
        }
    }
}
