package io.github.sluicemq.spring.gateway;

import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;

/** The quota of each route, kept in step with the gateway's refreshes. */
final class RouteQuotas {
    private final Map<String, RouteQuota> byRoute = new ConcurrentHashMap<>();
    /** What each route has named in the refresh under way. Refreshes overlap, but one thread reads a whole route. */
    private final ThreadLocal<Map<String, Optional<RouteQuota>>> reading = ThreadLocal.withInitial(HashMap::new);

    Map<String, RouteQuota> byRoute() {
        return byRoute;
    }

    /** The gateway reads a route's predicates before its filters. */
    void beginRoute(String route) {
        reading.get().put(route, Optional.empty());
    }

    void put(String route, RouteQuota quota) {
        Optional<RouteQuota> earlier = reading.get().put(route, Optional.of(quota));
        if (earlier != null && earlier.isPresent() && !earlier.get().equals(quota)) {
            throw new IllegalArgumentException("two filters, perhaps one of them a default filter, give it different "
                    + "quotas, and the gateway cannot tell a limiter which one asks; name all quotas in one filter");
        }
        byRoute.put(route, quota);
    }

    /** After a failure the gateway goes on with its old routes, which still need their quotas. */
    void endRefresh(boolean succeeded) {
        if (succeeded) {
            reading.get().forEach((route, quota) -> {
                if (quota.isEmpty()) {
                    byRoute.remove(route);
                }
            });
        }
        reading.remove();
    }
}
