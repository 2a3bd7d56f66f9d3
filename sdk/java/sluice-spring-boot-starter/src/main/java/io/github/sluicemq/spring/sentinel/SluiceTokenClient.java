package io.github.sluicemq.spring.sentinel;

import com.alibaba.csp.sentinel.Entry;
import com.alibaba.csp.sentinel.cluster.TokenResult;
import com.alibaba.csp.sentinel.cluster.TokenResultStatus;
import com.alibaba.csp.sentinel.cluster.TokenServerDescriptor;
import com.alibaba.csp.sentinel.cluster.client.ClusterTokenClient;
import com.alibaba.csp.sentinel.context.Context;
import com.alibaba.csp.sentinel.context.ContextUtil;
import com.alibaba.csp.sentinel.node.OccupyTimeoutProperty;
import io.github.sluicemq.ErrorCodes;
import io.github.sluicemq.Permit.Outcome;
import io.github.sluicemq.SluiceClient;
import io.github.sluicemq.SluiceException;
import io.github.sluicemq.guard.Guard;
import io.github.sluicemq.guard.Pass;
import io.github.sluicemq.guard.RefusedException;
import java.time.Duration;
import java.util.Collection;
import java.util.List;
import java.util.Objects;
import java.util.function.Consumer;

/** Answers Sentinel's requests for tokens from quotas. */
final class SluiceTokenClient implements ClusterTokenClient {
    /** The states as Sentinel's own client, which is in another library, reports them. */
    private static final int OFF = 0;
    private static final int PENDING = 1;
    private static final int STARTED = 2;

    private final SluiceClient client;
    private final Guard guard;
    private final RuleIndex flowRules;
    private final RuleIndex paramRules;
    private final InstanceCount instances;
    /** Whether the user has chosen an outage policy. The default one, which refuses, is not for Sentinel's rules. */
    private final boolean hasOutagePolicy;
    private volatile boolean started;

    SluiceTokenClient(SluiceClient client, Guard guard, RuleIndex flowRules, RuleIndex paramRules,
            InstanceCount instances, boolean hasOutagePolicy) {
        this.client = client;
        this.guard = guard;
        this.flowRules = flowRules;
        this.paramRules = paramRules;
        this.instances = instances;
        this.hasOutagePolicy = hasOutagePolicy;
    }

    void countInstances() {
        instances.start(() -> flowRules.needsInstanceCount() || paramRules.needsInstanceCount(),
                InstanceCount.INTERVAL);
    }

    void close() {
        stop();
        instances.close();
    }

    /** A prioritized call waits for room for as long as Sentinel lets it borrow ahead, and others do not pass it. */
    @Override
    public TokenResult requestToken(Long ruleId, int acquireCount, boolean prioritized) {
        Duration wait = Duration.ofMillis(prioritized ? OccupyTimeoutProperty.getOccupyTimeout() : 0);
        return request(flowRules, ruleId, List.of(""), acquireCount, wait);
    }

    @Override
    public TokenResult requestParamToken(Long ruleId, int acquireCount, Collection<Object> params) {
        List<String> keys = params.stream().filter(Objects::nonNull).map(Object::toString).toList();
        return request(paramRules, ruleId, keys, acquireCount, Duration.ZERO);
    }

    /** Sentinel's core never calls this: it asks for a rule by thread count through {@link #requestToken}. */
    @Override
    public TokenResult requestConcurrentToken(String clientAddress, Long ruleId, int acquireCount) {
        throw noConcurrentTokens();
    }

    @Override
    public void releaseConcurrentToken(Long tokenId) {
        throw noConcurrentTokens();
    }

    private static UnsupportedOperationException noConcurrentTokens() {
        return new UnsupportedOperationException(
                "Sluice has no concurrent tokens; use SphU.entry with a cluster rule of the grade FLOW_GRADE_THREAD");
    }

    private TokenResult request(RuleIndex rules, long ruleId, List<String> keys, int count, Duration wait) {
        RuleQuota quota = rules.find(ruleId).orElse(null);
        if (quota == null) {
            return new TokenResult(TokenResultStatus.NO_RULE_EXISTS);
        }
        if (count < 0) {
            return new TokenResult(TokenResultStatus.BAD_REQUEST);
        }
        int status = TokenResultStatus.OK;
        for (int i = 0; i < keys.size() && status == TokenResultStatus.OK; i++) {
            status = acquire(quota, keys.get(i), count, wait);
        }
        return new TokenResult(status);
    }

    private int acquire(RuleQuota quota, String key, int count, Duration wait) {
        if (quota.admitsNothing(key)) {
            return TokenResultStatus.BLOCKED;
        }
        long sharers = quota.growsWithInstances() ? instances.get() : 1;
        if (sharers == 0) {
            return checkLocally(quota, key, count);
        }
        try {
            Pass pass = guard.enter(quota.request(key, count, sharers).maxWait(wait));
            onExit(pass::leaveAsync);
            return pass.duringOutage() && quota.rule().fallsBack() ? TokenResultStatus.FAIL : TokenResultStatus.OK;
        } catch (RefusedException e) {
            return stands(e, quota) ? TokenResultStatus.BLOCKED : checkLocally(quota, key, count);
        } catch (SluiceException e) {
            if (e.code().equals(ErrorCodes.NOT_FOUND)) {
                quota.missing();
            }
            return checkLocally(quota, key, count);
        }
    }

    /** Whether a limit or the user's choice has refused, and not just a cluster that cannot serve the rule. */
    private boolean stands(RefusedException refusal, RuleQuota quota) {
        return switch (refusal.code()) {
            case ErrorCodes.UNAVAILABLE -> !quota.rule().fallsBack() && (hasOutagePolicy || quota.isUsersOwn());
            case ErrorCodes.METADATA_FULL, ErrorCodes.DISK_FULL -> false;
            default -> true;
        };
    }

    /** After FAIL, Sentinel checks a rule that falls back, but lets every call pass one that does not. */
    private static int checkLocally(RuleQuota quota, String key, int count) {
        if (quota.rule().fallsBack()) {
            return TokenResultStatus.FAIL;
        }
        if (!quota.local().tryAcquire(key, count)) {
            return TokenResultStatus.BLOCKED;
        }
        onExit(outcome -> quota.local().release(key, count));
        return TokenResultStatus.OK;
    }

    /** The entry that Sentinel is checking is the current one, and it exits also if a later rule blocks it. */
    private static void onExit(Consumer<Outcome> leave) {
        Context context = ContextUtil.getContext();
        Entry entry = context == null ? null : context.getCurEntry();
        if (entry == null) {
            leave.accept(Outcome.ABANDONED);
        } else {
            entry.whenTerminate((ignored, ended) -> leave.accept(outcomeOf(ended)));
        }
    }

    private static Outcome outcomeOf(Entry entry) {
        if (entry.getBlockError() != null) {
            return Outcome.ABANDONED;
        }
        return entry.getError() == null ? Outcome.OK : Outcome.FAILED;
    }

    /** Null while there is no connection, as with Sentinel's own client. */
    @Override
    public TokenServerDescriptor currentServer() {
        return client.status().node().map(address -> {
            int colon = address.lastIndexOf(':');
            return new TokenServerDescriptor(address.substring(0, colon),
                    Integer.parseInt(address.substring(colon + 1))).setType("sluice");
        }).orElse(null);
    }

    /** The connection is the service's, so starting and stopping change only the state that is reported. */
    @Override
    public void start() {
        started = true;
    }

    @Override
    public void stop() {
        started = false;
    }

    @Override
    public int getState() {
        if (!started) {
            return OFF;
        }
        return client.isConnected() ? STARTED : PENDING;
    }
}
