package io.github.sluicemq.spring.quota;

import io.github.sluicemq.QuotaRequest;
import io.github.sluicemq.guard.Keys;
import io.github.sluicemq.guard.Pass;
import io.github.sluicemq.spring.RateLimited;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.security.Principal;
import java.util.List;
import java.util.stream.Stream;
import org.springframework.core.ResolvableType;
import org.springframework.expression.EvaluationContext;
import org.springframework.expression.EvaluationException;
import org.springframework.expression.Expression;
import org.springframework.util.ClassUtils;
import org.springframework.util.ObjectUtils;

/** What one annotation asks of its quotas. Its errors repeat no key, which may be a secret. */
final class Charge {
    /** Any other object would be a new key each time, and so would never be limited. */
    private static final ClassValue<Boolean> HAS_OWN_TEXT = new ClassValue<>() {
        @Override
        protected Boolean computeValue(Class<?> type) {
            return ClassUtils.getMethod(type, "toString").getDeclaringClass() != Object.class;
        }
    };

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
        key = expressions.parse("key", annotation.key(), null);
        cost = expressions.parse("cost", annotation.cost(), null);
        used = expressions.parse("used", annotation.used(), result);
        reserves = annotation.reserve() || used != null;
    }

    List<String> quotas() {
        return quotas;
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
        Object value = key == null ? "" : evaluate(key, call);
        if (value instanceof Principal principal) {
            value = principal.getName();
        } else if (value instanceof InetSocketAddress socket) {
            value = socket.isUnresolved() ? Keys.address(socket.getHostString()) : socket.getAddress();
        }
        if (value == null) {
            throw invalid(key, "is null; give it a default, as in " + key.getExpressionString() + " ?: 'anonymous'");
        }
        if (!HAS_OWN_TEXT.get(value.getClass())) {
            throw invalid(key, "is a " + value.getClass().getTypeName() + ", which has no toString; use its id");
        }
        return value instanceof InetAddress address ? Keys.address(address) : value.toString();
    }

    private long cost(EvaluationContext call) {
        return cost == null ? 1 : units(cost, call);
    }

    private long units(Expression expression, EvaluationContext call) {
        Object value = evaluate(expression, call);
        if (value instanceof Number number && number.doubleValue() >= 0) {
            return (long) Math.ceil(number.doubleValue()); // exact for all that a quota can count
        }
        throw invalid(expression, "is " + (value == null || value instanceof Number ? value
                : "a " + value.getClass().getTypeName()) + "; a cost must be a number from 0 up");
    }

    private Object evaluate(Expression expression, EvaluationContext call) {
        try {
            return ObjectUtils.unwrapOptional(expression.getValue(call));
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
