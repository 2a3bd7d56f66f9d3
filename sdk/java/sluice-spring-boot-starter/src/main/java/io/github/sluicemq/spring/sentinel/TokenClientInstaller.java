package io.github.sluicemq.spring.sentinel;

import com.alibaba.csp.sentinel.cluster.ClusterStateManager;
import com.alibaba.csp.sentinel.cluster.client.ClusterTokenClient;
import com.alibaba.csp.sentinel.cluster.client.TokenClientProvider;
import java.lang.reflect.Field;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.beans.factory.DisposableBean;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.util.ReflectionUtils;

/**
 * Hands Sentinel the token client for as long as the context lives. It sets Sentinel's field, since Sentinel's service
 * loader takes the first client on the class path: listed there, this one would win or lose by the order of the jars.
 */
final class TokenClientInstaller implements SmartInitializingSingleton, DisposableBean {
    private static final Logger LOG = LoggerFactory.getLogger(TokenClientInstaller.class);

    private final SluiceTokenClient client;
    private final boolean replaces;
    private boolean installed;
    private ClusterTokenClient replaced;

    TokenClientInstaller(SluiceTokenClient client, boolean replaces) {
        this.client = client;
        this.replaces = replaces;
    }

    /** No sooner, as Sentinel reads its settings once, at its first use, and other beans may still be making them. */
    @Override
    public void afterSingletonsInstantiated() {
        replaced = TokenClientProvider.getClient();
        if (!replaces && (replaced != null || ClusterStateManager.isServer())) {
            LOG.info("Sentinel keeps its own token client or server; set sluice.sentinel.enabled=true to use Sluice");
            return;
        }
        if (replaced != null) {
            stop(replaced);
        }
        install(client);
        installed = true;
        ClusterStateManager.setToClient();
        // Sentinel starts a client only when its mode changes.
        client.start();
        client.countInstances();
    }

    @Override
    public void destroy() {
        if (installed && TokenClientProvider.getClient() == client) {
            install(replaced);
        }
        client.close();
    }

    private static void stop(ClusterTokenClient other) {
        try {
            other.stop();
        } catch (Exception e) {
            LOG.warn("Sentinel's own token client did not stop", e);
        }
    }

    private static void install(ClusterTokenClient next) {
        Field field = ReflectionUtils.findField(TokenClientProvider.class, "client", ClusterTokenClient.class);
        if (field == null) {
            throw new IllegalStateException("this version of Sentinel cannot be given a token client; "
                    + "use Sentinel 1.8, or set sluice.sentinel.enabled=false");
        }
        ReflectionUtils.makeAccessible(field);
        ReflectionUtils.setField(field, null, next);
    }
}
