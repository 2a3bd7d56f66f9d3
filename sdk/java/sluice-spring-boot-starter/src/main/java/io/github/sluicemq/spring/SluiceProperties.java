package io.github.sluicemq.spring;

import java.time.Duration;
import java.util.List;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.bind.DefaultValue;

/**
 * How to reach the cluster.
 *
 * @param servers Nodes to connect to, such as "n1,n2,n3" or "sluices://n1:7400,n2:7400", or a list. Required.
 * @param username User to log in as, in place of one in the URL.
 * @param password Password of the user.
 * @param name Name by which operators know the connection. Defaults to spring.application.name.
 * @param ssl TLS settings.
 * @param giveUpAfter How long calls wait while no node can be reached. Quotas have sluice.guard.timeout instead.
 * @param startupWait Longest time that start-up waits for a node. It goes on at once if none is listening.
 * @param discover Whether to learn the cluster's other nodes, and fall back on them. On unless the URL turns it off.
 */
@ConfigurationProperties("sluice")
public record SluiceProperties(
        @DefaultValue List<String> servers,
        String username,
        String password,
        String name,
        @DefaultValue Ssl ssl,
        @DefaultValue("30s") Duration giveUpAfter,
        @DefaultValue("5s") Duration startupWait,
        Boolean discover) {

    /** Leaves out the password, and the servers, whose URL may hold one. */
    @Override
    public String toString() {
        return "SluiceProperties[username=" + username + ", name=" + name + "]";
    }

    /**
     * TLS settings.
     *
     * @param bundle Name of the SSL bundle to connect with. Setting it turns TLS on.
     */
    public record Ssl(String bundle) {
    }
}
