package io.github.sluicemq.spring.quota;

import io.github.sluicemq.guard.RefusedException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import org.springframework.context.ApplicationContext;
import org.springframework.core.Ordered;
import org.springframework.web.method.HandlerMethod;
import org.springframework.web.servlet.HandlerExceptionResolver;
import org.springframework.web.servlet.ModelAndView;

/** Keeps a refusal in MVC from a catch-all, which would make it a 500. */
final class ServletCatchAllBypass implements HandlerExceptionResolver, Ordered {
    /** Just before MVC's own resolver, which calls the exception handlers. */
    private static final int ORDER = -1;
    private static final String STANDARD = "handlerExceptionResolver";

    private final ApplicationContext context;
    private final ExceptionHandlers handlers;
    private final ServletRefusals refusals;

    ServletCatchAllBypass(ApplicationContext context, ServletRefusals refusals) {
        this.context = context;
        this.refusals = refusals;
        handlers = new ExceptionHandlers(context);
    }

    @Override
    public int getOrder() {
        return ORDER;
    }

    @Override
    public ModelAndView resolveException(HttpServletRequest request, HttpServletResponse response, Object handler,
            Exception failure) {
        HandlerMethod method = handler instanceof HandlerMethod mapped ? mapped : null;
        RefusedException refusal = FailureRules.refusalIn(failure).orElse(null);
        if (refusal == null || !handlers.catchAllTakes(failure, method)) {
            return null;
        }
        // MVC first asks the bean that it takes for the request's handler.
        return handlers.naming(refusal, method)
                .map(own -> context.getBean(STANDARD, HandlerExceptionResolver.class).resolveException(request,
                        response, new HandlerMethod(own.bean().get(), own.method()), refusal))
                .orElseGet(() -> refusals.resolveException(request, response, handler, refusal));
    }
}
