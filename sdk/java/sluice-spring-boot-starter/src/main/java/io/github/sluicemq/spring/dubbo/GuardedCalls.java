package io.github.sluicemq.spring.dubbo;

import io.github.sluicemq.Permit.Outcome;
import io.github.sluicemq.SluiceException;
import io.github.sluicemq.guard.Guard;
import io.github.sluicemq.guard.Pass;
import io.github.sluicemq.guard.RefusedException;
import java.util.concurrent.CancellationException;
import java.util.function.Function;
import java.util.function.Supplier;
import org.apache.dubbo.common.URL;
import org.apache.dubbo.config.spring.extension.SpringExtensionInjector;
import org.apache.dubbo.rpc.AsyncRpcResult;
import org.apache.dubbo.rpc.Invocation;
import org.apache.dubbo.rpc.Invoker;
import org.apache.dubbo.rpc.Result;
import org.apache.dubbo.rpc.RpcException;
import org.apache.dubbo.rpc.RpcInvocation;
import org.apache.dubbo.rpc.model.ModuleModel;
import org.apache.dubbo.rpc.support.RpcUtils;
import org.springframework.context.ApplicationContext;
import org.springframework.util.function.SingletonSupplier;

/** Makes calls under their quotas, for providers and consumers alike. */
final class GuardedCalls {
    private final Supplier<Guard> guard;
    private final Function<String, Exception> refusal;

    /** Dubbo makes its filters while Spring is still making beans, so the guard is looked up at the first call. */
    GuardedCalls(ModuleModel module, Function<String, Exception> refusal) {
        this.guard = SingletonSupplier.of(() -> guardOf(module));
        this.refusal = refusal;
    }

    Result invoke(Invoker<?> next, Invocation call) {
        URL url = next.getUrl();
        String method = RpcUtils.getMethodName(call);
        if (!CallQuota.namesQuota(parameter(url, method, CallQuota.QUOTA))) {
            return next.invoke(call);
        }
        Pass pass;
        try {
            pass = guard.get().enter(CallQuota.read(name -> parameter(url, method, name)).requestFor(call));
        } catch (RefusedException e) {
            return answer(refusal.apply(DubboRefusal.describe(e)), url, call);
        } catch (SluiceException e) {
            // The guard has logged the whole of it, which may name the cluster's addresses and users.
            return answer(mistake(method, e.code() + "; see the log of " + url.getApplication()), url, call);
        } catch (IllegalArgumentException e) {
            return answer(mistake(method, e.getMessage()), url, call);
        }
        try {
            return next.invoke(call).whenCompleteWithContext(
                    (result, failure) -> pass.leaveAsync(outcomeOf(failure != null ? failure : result.getException())));
        } catch (RuntimeException | Error e) {
            pass.leaveAsync(outcomeOf(e));
            throw e;
        }
    }

    /** Dubbo's own look-up, and so its activation by a parameter, misses a method's parameter with a dot in it. */
    private static String parameter(URL url, String method, String name) {
        return url.getParameter(method + "." + name, url.getParameter(name));
    }

    /** An answer, and not a throw, which the failover cluster would take for a faulty provider, and retry. */
    private static Result answer(Exception failure, URL url, Invocation call) {
        if (call instanceof RpcInvocation unsent && unsent.getInvokeMode() == null) {
            // With no mode, a method that returns a future would throw where it should fail that future.
            unsent.setInvokeMode(RpcUtils.getInvokeMode(url, call));
        }
        return AsyncRpcResult.newDefaultAsyncResult(failure, call);
    }

    private static RpcException mistake(String method, String reason) {
        return new RpcException("the quotas of " + method + " cannot be asked: " + reason);
    }

    /** Another limit's refusal, or a caller that gave up, says nothing of the service's health. */
    private static Outcome outcomeOf(Throwable failure) {
        if (failure == null) {
            return Outcome.OK;
        }
        boolean throttled = failure instanceof RpcException e && e.isLimitExceed()
                || failure instanceof RefusedException || DubboRefusal.of(failure).isPresent();
        return throttled || failure instanceof CancellationException ? Outcome.ABANDONED : Outcome.FAILED;
    }

    private static Guard guardOf(ModuleModel module) {
        ApplicationContext context = SpringExtensionInjector.get(module).getContext();
        Guard found = context == null ? null : context.getBeanProvider(Guard.class).getIfAvailable();
        if (found == null) {
            throw new IllegalArgumentException("Dubbo has no Spring context with a Guard bean; "
                    + "let Spring Boot start Dubbo, and set sluice.servers");
        }
        return found;
    }
}
