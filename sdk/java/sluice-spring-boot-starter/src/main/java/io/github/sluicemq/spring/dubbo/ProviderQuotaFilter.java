package io.github.sluicemq.spring.dubbo;

import org.apache.dubbo.common.constants.CommonConstants;
import org.apache.dubbo.common.extension.Activate;
import org.apache.dubbo.rpc.Filter;
import org.apache.dubbo.rpc.Invocation;
import org.apache.dubbo.rpc.Invoker;
import org.apache.dubbo.rpc.Result;
import org.apache.dubbo.rpc.model.ModuleModel;

/** Limits the calls that a service takes. It follows Dubbo's own checks, so that a call they reject costs nothing. */
@Activate(group = CommonConstants.PROVIDER, order = 20_000)
public final class ProviderQuotaFilter implements Filter {
    private final GuardedCalls calls;

    /** Called by Dubbo. */
    public ProviderQuotaFilter(ModuleModel module) {
        calls = new GuardedCalls(module, RefusalFilters.Wrapped::new);
    }

    @Override
    public Result invoke(Invoker<?> invoker, Invocation invocation) {
        return calls.invoke(invoker, invocation);
    }
}
