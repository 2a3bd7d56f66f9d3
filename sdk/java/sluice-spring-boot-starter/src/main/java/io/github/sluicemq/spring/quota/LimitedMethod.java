package io.github.sluicemq.spring.quota;

import io.github.sluicemq.QuotaRequest;
import io.github.sluicemq.guard.Pass;
import io.github.sluicemq.guard.RefusedException;
import io.github.sluicemq.spring.RateLimited;
import io.github.sluicemq.spring.settings.Durations;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Function;
import org.aopalliance.intercept.MethodInvocation;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.boot.convert.DurationStyle;
import org.springframework.core.ResolvableType;
import org.springframework.expression.EvaluationContext;
import org.springframework.util.ClassUtils;

/** A method's annotations, checked and ready for its calls. */
final class LimitedMethod {
    private static final Logger LOG = LoggerFactory.getLogger(RateLimited.class);

    final Declaration declaration;
    final FailureRules failureRules;

    private final Expressions expressions;
    private final ResolvableType result;
    private final List<Charge> charges;
    private final QuotaRequest template;
    private final Optional<Fallback> fallback;
    private final KeyCheck keyCheck;
    private final AtomicBoolean keysChecked = new AtomicBoolean();

    LimitedMethod(Declaration declaration, Expressions expressions, KeyCheck keyCheck) {
        this.keyCheck = keyCheck;
        this.declaration = declaration;
        this.expressions = expressions;
        result = ReturnTypes.resultOf(declaration);
        charges = declaration.annotations().stream()
                .map(annotation -> new Charge(annotation, declaration, expressions, result)).toList();
        QuotaRequest request = requestFor(charges.stream().flatMap(charge -> charge.quotas().stream()).toList())
                .maxWait(agreed("maxWait", RateLimited::maxWait).map(this::parseWait).orElse(Duration.ZERO));
        template = charges.stream().anyMatch(Charge::reserves) ? request.reserve() : request;
        fallback = agreed("fallback", RateLimited::fallback).map(name -> Fallback.find(name, declaration));
        failureRules = FailureRules.of(declaration.annotations());
    }

    List<String> quotas() {
        return template.quotas();
    }

    boolean waits() {
        return !template.maxWait().orElseThrow().isZero();
    }

    boolean reserves() {
        return template.isReservation();
    }

    boolean reserves(String quota) {
        return charges.stream().anyMatch(charge -> charge.reserves() && charge.quotas().contains(quota));
    }

    QuotaRequest requestOf(MethodInvocation call) {
        EvaluationContext context = expressions.contextOf(call.getThis(), call.getArguments(), null);
        if (charges.size() == 1 && !reserves()) {
            return charges.get(0).applyToAll(template, context);
        }
        QuotaRequest request = template;
        for (Charge charge : charges) {
            request = charge.applyToOwn(request, context);
        }
        return request;
    }

    /** The policy can be read only while the cluster answers, which at start-up it may not. */
    void admitted(Pass pass) {
        if (!pass.duringOutage() && !keysChecked.get() && !keysChecked.getAndSet(true)) {
            charges.forEach(charge -> keyCheck.run(declaration, charge));
        }
    }

    /** The work is done by now, so its caller gets the result even if the cost cannot be read from it. */
    void reportUsed(Pass pass, MethodInvocation call, Object value) {
        if (!reserves()) {
            return;
        }
        boolean hasResult = result != null && value != null && ClassUtils.isAssignableValue(result.toClass(), value);
        EvaluationContext context = expressions.contextOf(call.getThis(), call.getArguments(), value);
        for (Charge charge : charges) {
            try {
                charge.reportUsed(pass, context, hasResult);
            } catch (RuntimeException e) {
                LOG.error("The real cost of a call is not known, so its estimate stays spent", e);
            }
        }
    }

    /** Returns the fallback's answer, or throws the refusal. */
    Object answer(MethodInvocation call, RefusedException refusal) throws Throwable {
        return fallback.orElseThrow(() -> refusal).answer(call, refusal);
    }

    private QuotaRequest requestFor(List<String> quotas) {
        if (Set.copyOf(quotas).size() < quotas.size()) {
            throw declaration.mistake("a quota is named twice among " + quotas + "; name each once");
        }
        try {
            return QuotaRequest.of(quotas.toArray(String[]::new));
        } catch (IllegalArgumentException e) {
            throw declaration.mistake(e.getMessage());
        }
    }

    /** An attribute that is for the whole call, and may be written on any of its annotations. */
    private Optional<String> agreed(String attribute, Function<RateLimited, String> reader) {
        List<String> values =
                declaration.annotations().stream().map(reader).filter(value -> !value.isEmpty()).distinct().toList();
        if (values.size() > 1) {
            throw declaration.mistake(attribute + " is each of " + values + ", and a call has only one; give it once");
        }
        return values.stream().findFirst();
    }

    private Duration parseWait(String written) {
        String text = expressions.text("maxWait", written);
        String problem = "maxWait \"" + text + "\" is no time to wait; write one such as \"500ms\" or \"2s\"";
        if (Durations.lacksUnit(text)) {
            throw declaration.mistake("maxWait \"" + text + "\" has no unit; write " + text + "s or " + text + "ms");
        }
        Duration wait;
        try {
            wait = DurationStyle.detectAndParse(text);
        } catch (IllegalArgumentException e) {
            throw declaration.mistake(problem);
        }
        if (wait.isNegative()) {
            throw declaration.mistake(problem);
        }
        return wait;
    }
}
