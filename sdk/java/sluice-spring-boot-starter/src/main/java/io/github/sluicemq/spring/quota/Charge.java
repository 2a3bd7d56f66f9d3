package io.github.sluicemq.spring.quota;

import io.github.sluicemq.QuotaRequest;
import io.github.sluicemq.guard.Pass;
import io.github.sluicemq.spring.RateLimited;
import java.util.List;
import java.util.function.Function;
import java.util.stream.Stream;
import org.springframework.core.ResolvableType;
import org.springframework.expression.EvaluationContext;
import org.springframework.expression.EvaluationException;
import org.springframework.expression.Expression;
import org.springframework.util.ObjectUtils;

/** What one annotation asks of its quotas. Its errors repeat no key, which may be a secret. */
final class Charge {
    private final Declaration declaration;
    private final List<String> quotas;
    private final Expression key;
    private final Expression cost;
    private final Expression used;
    private final boolean reserves;

    Charge(RateLimited annotation, Declaration declaration, Expressions expressions, ResolvableType result) {
        this.declaration = declaration;
        quotas = Stream.of(annotation.value())
                .flatMap(names -> Stream.of(expressions.text("value", names).split(",", -1)))
                .map(String::strip).toList();
        if (quotas.isEmpty() || quotas.contains("")) {
            throw declaration.mistake("a quota's name is empty; give one, as in @RateLimited(\"api\")");
        }
        key = expressions.parseKey(annotation.key());
        cost = expressions.parse("cost", annotation.cost(), null);
        used = expressions.parse("used", annotation.used(), result);
        reserves = annotation.reserve() || used != null;
    }

    List<String> quotas() {
        return quotas;
    }

    boolean hasKey() {
        return key != null;
    }

    boolean reserves() {
        return reserves;
    }

    /** Sets the key and the cost of the request itself. */
    QuotaRequest applyToAll(QuotaRequest request, EvaluationContext call) {
        return request.key(key(call)).cost(cost(call));
    }

    /** Sets those of its own quotas only. */
    QuotaRequest applyToOwn(QuotaRequest request, EvaluationContext call) {
        String ownKey = key(call);
        long ownCost = cost(call);
        QuotaRequest applied = request;
        for (String quota : quotas) {
            applied = applied.keyFor(quota, ownKey).costFor(quota, ownCost);
        }
        return applied;
    }

    /** A call that has no result leaves its estimate spent, if the real cost was to be read from that. */
    void reportUsed(Pass pass, EvaluationContext call, boolean hasResult) {
        if (used != null && (hasResult || !used.getExpressionString().contains("#" + Expressions.RESULT))) {
            long units = units(used, call);
            quotas.forEach(quota -> pass.used(quota, units));
        }
    }

    private String key(EvaluationContext call) {
        return key == null ? "" : evaluate(key, call, KeyText::of);
    }

    private long cost(EvaluationContext call) {
        return cost == null ? 1 : units(cost, call);
    }

    private long units(Expression expression, EvaluationContext call) {
        Object value = evaluate(expression, call, ObjectUtils::unwrapOptional);
        if (value instanceof Number number && number.doubleValue() >= 0) {
            return (long) Math.ceil(number.doubleValue()); // exact for all that a quota can count
        }
        throw invalid(expression, "is " + (value == null || value instanceof Number ? value
                : "a " + value.getClass().getTypeName()) + "; a cost must be a number from 0 up");
    }

    private <T> T evaluate(Expression expression, EvaluationContext call, Function<Object, T> reader) {
        try {
            return reader.apply(expression.getValue(call));
        } catch (KeyText.UnfitException e) {
            throw invalid(expression, e.getMessage());
        } catch (EvaluationException e) {
            IllegalArgumentException failure = invalid(expression, "cannot be evaluated: " + e.getSimpleMessage());
            failure.initCause(e);
            throw failure;
        }
    }

    private IllegalArgumentException invalid(Expression expression, String explanation) {
        return new IllegalArgumentException(
                declaration + ": \"" + expression.getExpressionString() + "\" " + explanation);
    }
}
