package io.github.sluicemq.spring.quota;

import jakarta.servlet.DispatcherType;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import org.springframework.web.context.request.async.AsyncWebRequest;
import org.springframework.web.context.request.async.WebAsyncManager;
import org.springframework.web.context.request.async.WebAsyncUtils;
import org.springframework.web.method.HandlerMethod;
import org.springframework.web.servlet.AsyncHandlerInterceptor;

/** Makes each request's exchange current while MVC dispatches it, and ends it with the response. */
final class ServletInterceptor implements AsyncHandlerInterceptor {
    private static final String SUSPENDED = ServletExchange.class.getName();

    @Override
    public boolean preHandle(HttpServletRequest request, HttpServletResponse response, Object handler) {
        if (request.getDispatcherType() == DispatcherType.ASYNC
                && request.getAttribute(SUSPENDED) instanceof ServletExchange suspended) {
            request.removeAttribute(SUSPENDED);
            WebAsyncManager async = WebAsyncUtils.getAsyncManager(request);
            if (async.hasConcurrentResult()) {
                suspended.resume(async.getConcurrentResult());
            }
            Exchange.CURRENT.set(suspended);
        } else {
            Exchange.CURRENT.set(new ServletExchange(handler instanceof HandlerMethod method ? method : null, response,
                    Exchange.current()));
        }
        return true;
    }

    @Override
    public void afterConcurrentHandlingStarted(HttpServletRequest request, HttpServletResponse response,
            Object handler) {
        if (Exchange.current() instanceof ServletExchange exchange) {
            restore(exchange, request);
            if (exchange.isUsed()) {
                if (request.getAttribute(SUSPENDED) == null) {
                    request.setAttribute(SUSPENDED, exchange);
                }
                // A request whose connection breaks may never be dispatched again.
                AsyncWebRequest async = WebAsyncUtils.getAsyncManager(request).getAsyncWebRequest();
                async.addErrorHandler(failure -> exchange.abandon());
                async.addCompletionHandler(exchange::complete);
            }
        }
    }

    @Override
    public void afterCompletion(HttpServletRequest request, HttpServletResponse response, Object handler,
            Exception failure) {
        if (Exchange.current() instanceof ServletExchange exchange) {
            restore(exchange, request);
            exchange.end(failure instanceof ServletException && failure.getCause() != null ? failure.getCause()
                    : failure);
        }
    }

    private static void restore(ServletExchange exchange, HttpServletRequest request) {
        if (exchange.outer == Exchange.NONE || request.getDispatcherType() == DispatcherType.ASYNC) {
            Exchange.CURRENT.remove();
        } else {
            Exchange.CURRENT.set(exchange.outer);
        }
    }
}
