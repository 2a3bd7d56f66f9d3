package io.github.sluicemq.spring.gateway;

import io.github.sluicemq.guard.Guard;
import io.github.sluicemq.guard.RefusedException;
import java.util.Map;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.cloud.gateway.event.FilterArgsEvent;
import org.springframework.cloud.gateway.event.PredicateArgsEvent;
import org.springframework.cloud.gateway.event.RefreshRoutesResultEvent;
import org.springframework.cloud.gateway.filter.factory.RequestRateLimiterGatewayFilterFactory;
import org.springframework.cloud.gateway.filter.ratelimit.RateLimiter;
import org.springframework.context.ApplicationEvent;
import org.springframework.context.ApplicationListener;
import org.springframework.http.HttpStatus;
import org.springframework.web.server.ResponseStatusException;
import reactor.core.publisher.Mono;

/**
 * Answers the gateway's {@code RequestRateLimiter} filter from quotas of any kind, and never blocks.
 *
 * <pre>
 * - name: RequestRateLimiter
 *   args:
 *     key-resolver: "#{&#64;byUser}"
 *     sluice-rate-limiter.quota: api
 * </pre>
 */
public final class SluiceRateLimiter implements RateLimiter<RouteQuota>, ApplicationListener<ApplicationEvent> {
    private final Guard guard;
    private final ObjectProvider<RequestRateLimiterGatewayFilterFactory> filters;
    private final RouteQuotas quotas = new RouteQuotas();

    SluiceRateLimiter(Guard guard, ObjectProvider<RequestRateLimiterGatewayFilterFactory> filters) {
        this.guard = guard;
        this.filters = filters;
    }

    @Override
    public Mono<Response> isAllowed(String routeId, String key) {
        return Mono.deferContextual(context -> {
            RouteQuota quota = quotas.byRoute().get(routeId);
            if (quota == null) {
                throw new IllegalStateException("route \"" + routeId + "\" has a RequestRateLimiter and no quota; "
                        + "give the filter the argument sluice-rate-limiter.quota");
            }
            ExchangePasses passes = context.<ExchangePasses>getOrEmpty(ExchangePasses.class).orElseThrow(
                    () -> new IllegalStateException("the limiter was called outside a route's filters, where it "
                            + "cannot learn of the request's end; use the Guard bean there"));
            return Mono.fromFuture(passes.enter(guard, quota.request(), key))
                    .map(pass -> new Response(true, pass.headers()))
                    .onErrorResume(RefusedException.class, refusal -> refuse(refusal, passes));
        });
    }

    /** The filter has one status for every refusal, so the 503 of an outage goes round it as an error. */
    private static Mono<Response> refuse(RefusedException refusal, ExchangePasses passes) {
        if (!refusal.isUnavailable()) {
            return Mono.just(new Response(false, refusal.headers()));
        }
        refusal.headers().forEach(passes.response().getHeaders()::set);
        return Mono.error(new ResponseStatusException(HttpStatus.SERVICE_UNAVAILABLE, refusal.getMessage()));
    }

    /** What this throws while the gateway reads a route makes the gateway reject that route. */
    @Override
    public void onApplicationEvent(ApplicationEvent event) {
        if (event instanceof PredicateArgsEvent predicate) {
            quotas.beginRoute(predicate.getRouteId());
        } else if (event instanceof FilterArgsEvent filter) {
            read(filter.getRouteId(), new FilterArgs(filter.getArgs()));
        } else if (event instanceof RefreshRoutesResultEvent result) {
            quotas.endRefresh(result.isSuccess());
        }
    }

    private void read(String route, FilterArgs args) {
        if (!args.mentionSluice() && args.limiter().orElse(null) != this) {
            return;
        }
        try {
            if (args.limiter().orElseGet(() -> filters.getObject().getDefaultRateLimiter()) != this) {
                throw new IllegalArgumentException("its filter uses another limiter, which would ignore Sluice's "
                        + "arguments; add rate-limiter: \"#{@sluiceRateLimiter}\"");
            }
            quotas.put(route, args.quota());
        } catch (IllegalArgumentException e) {
            throw new IllegalArgumentException("route \"" + route + "\" cannot be limited: " + e.getMessage(), e);
        }
    }

    @Override
    public Map<String, RouteQuota> getConfig() {
        return quotas.byRoute();
    }

    @Override
    public Class<RouteQuota> getConfigClass() {
        return RouteQuota.class;
    }

    @Override
    public RouteQuota newConfig() {
        return new RouteQuota();
    }
}
