package io.github.sluicemq.spring.sentinel;

import com.alibaba.csp.sentinel.slots.block.RuleConstant;
import com.alibaba.csp.sentinel.slots.block.flow.param.ParamFlowClusterConfig;
import com.alibaba.csp.sentinel.slots.block.flow.param.ParamFlowItem;
import com.alibaba.csp.sentinel.slots.block.flow.param.ParamFlowRule;
import com.alibaba.csp.sentinel.slots.block.flow.param.ParamFlowRuleManager;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.TimeUnit;
import java.util.function.UnaryOperator;

/** Reads hot-parameter rules. They are a library of their own, which must be there before this is called. */
final class ParamRules {
    /** Sentinel parses an item by its type, and a key is the text of the value that results. */
    private static final Map<String, UnaryOperator<String>> KEY_BY_TYPE = Map.of(
            "int", ParamRules::whole, "java.lang.Integer", ParamRules::whole,
            "long", ParamRules::whole, "java.lang.Long", ParamRules::whole,
            "double", text -> Double.valueOf(text).toString(),
            "java.lang.Double", text -> Double.valueOf(text).toString(),
            "float", text -> Float.valueOf(text).toString(),
            "java.lang.Float", text -> Float.valueOf(text).toString(),
            "boolean", text -> Boolean.valueOf(text).toString(),
            "java.lang.Boolean", text -> Boolean.valueOf(text).toString());

    private ParamRules() {
    }

    /** Sentinel checks a rule by thread count in each process, whatever its mode. */
    static List<ClusterRule> all() {
        return ParamFlowRuleManager.getRules().stream()
                .filter(rule -> rule.isClusterMode() && rule.getGrade() == RuleConstant.FLOW_GRADE_QPS)
                .map(ParamRules::of).toList();
    }

    private static ClusterRule of(ParamFlowRule rule) {
        ParamFlowClusterConfig config = rule.getClusterConfig();
        Map<String, Integer> items = new TreeMap<>();
        for (ParamFlowItem item : rule.getParamFlowItemList()) {
            if (item.getObject() != null && item.getCount() != null && item.getCount() >= 0) {
                items.put(keyOf(item), item.getCount());
            }
        }
        return new ClusterRule(ClusterRule.Kind.PARAM, config.getFlowId(), rule.getResource(),
                ClusterRule.decimal(rule.getCount()), TimeUnit.SECONDS.toMillis(rule.getDurationInSec()), items,
                ClusterRule.isPerInstance(config.getThresholdType()), config.isFallbackToLocalWhenFail());
    }

    private static String keyOf(ParamFlowItem item) {
        try {
            return KEY_BY_TYPE.getOrDefault(String.valueOf(item.getClassType()), text -> text).apply(item.getObject());
        } catch (NumberFormatException e) {
            // Sentinel has logged it, and no number has this text.
            return item.getObject();
        }
    }

    private static String whole(String text) {
        return Long.valueOf(text).toString();
    }
}
