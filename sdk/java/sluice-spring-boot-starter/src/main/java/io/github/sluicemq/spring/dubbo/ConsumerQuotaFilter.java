package io.github.sluicemq.spring.dubbo;

import org.apache.dubbo.common.constants.CommonConstants;
import org.apache.dubbo.common.extension.Activate;
import org.apache.dubbo.rpc.Invocation;
import org.apache.dubbo.rpc.Invoker;
import org.apache.dubbo.rpc.Result;
import org.apache.dubbo.rpc.cluster.filter.ClusterFilter;
import org.apache.dubbo.rpc.model.ModuleModel;

/**
 * Limits the calls that a reference makes. As a cluster filter it charges a call once however often that is retried,
 * and does not see the parameters that providers publish in a registry, which would charge their quotas twice.
 */
@Activate(group = CommonConstants.CONSUMER)
public final class ConsumerQuotaFilter implements ClusterFilter {
    private final GuardedCalls calls;

    /** Called by Dubbo. */
    public ConsumerQuotaFilter(ModuleModel module) {
        calls = new GuardedCalls(module, RefusalFilters::limitException);
    }

    @Override
    public Result invoke(Invoker<?> invoker, Invocation invocation) {
        return calls.invoke(invoker, invocation);
    }
}
