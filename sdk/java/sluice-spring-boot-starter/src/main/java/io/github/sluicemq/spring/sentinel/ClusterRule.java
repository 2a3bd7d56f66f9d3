package io.github.sluicemq.spring.sentinel;

import static java.util.concurrent.TimeUnit.SECONDS;

import com.alibaba.csp.sentinel.slots.block.ClusterRuleConstant;
import com.alibaba.csp.sentinel.slots.block.RuleConstant;
import com.alibaba.csp.sentinel.slots.block.flow.ClusterFlowConfig;
import com.alibaba.csp.sentinel.slots.block.flow.FlowRule;
import com.alibaba.csp.sentinel.slots.block.flow.FlowRuleManager;
import java.math.BigDecimal;
import java.util.List;
import java.util.Map;

/**
 * What a token server needs to know of a rule.
 *
 * @param count the calls in each period, or at once
 * @param items the counts of single values of a hot parameter
 * @param perInstance whether the counts are one instance's share
 * @param fallsBack whether Sentinel checks the rule itself when it gets no answer
 */
record ClusterRule(Kind kind, long flowId, String resource, BigDecimal count, long periodMillis,
        Map<String, Integer> items, boolean perInstance, boolean fallsBack) {

    /** Each has quotas of its own, so that a rule can change its kind and keep its id. */
    enum Kind { FLOW, THREADS, PARAM }

    static List<ClusterRule> flowRules() {
        return FlowRuleManager.getRules().stream().filter(FlowRule::isClusterMode).map(ClusterRule::of).toList();
    }

    static boolean isPerInstance(int thresholdType) {
        return thresholdType != ClusterRuleConstant.FLOW_THRESHOLD_GLOBAL;
    }

    /** A flow rule's count is for a second, and is averaged over the rule's window. */
    private static ClusterRule of(FlowRule rule) {
        ClusterFlowConfig config = rule.getClusterConfig();
        boolean threads = rule.getGrade() == RuleConstant.FLOW_GRADE_THREAD;
        BigDecimal count = decimal(rule.getCount());
        BigDecimal inWindow = count.multiply(BigDecimal.valueOf(config.getWindowIntervalMs(), 3));
        // A window too short for one call would admit nothing.
        boolean windowed = !threads && inWindow.compareTo(BigDecimal.ONE) >= 0;
        return new ClusterRule(threads ? Kind.THREADS : Kind.FLOW, config.getFlowId(), rule.getResource(),
                windowed ? inWindow : count, windowed ? config.getWindowIntervalMs() : SECONDS.toMillis(1), Map.of(),
                isPerInstance(config.getThresholdType()), config.isFallbackToLocalWhenFail());
    }

    BigDecimal countOf(String value) {
        Integer item = items.get(value);
        return item == null ? count : BigDecimal.valueOf(item);
    }

    static BigDecimal decimal(double count) {
        return BigDecimal.valueOf(Math.min(count, Double.MAX_VALUE));
    }

    @Override
    public String toString() {
        return "Sentinel's rule " + flowId + " for \"" + resource + "\"";
    }
}
