package io.github.sluicemq.spring.quota;

import io.github.sluicemq.nodes.Eventually;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.concurrent.CompletableFuture;
import org.springframework.context.ApplicationContext;

/** Calls a service that a test has started. */
record Http(String port) {
    private static final HttpClient CLIENT = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

    static Http of(ApplicationContext service) {
        return new Http(service.getEnvironment().getRequiredProperty("local.server.port"));
    }

    HttpResponse<String> get(String path) {
        return start(path).join();
    }

    CompletableFuture<HttpResponse<String>> start(String path) {
        return CLIENT.sendAsync(request(path).build(), HttpResponse.BodyHandlers.ofString());
    }

    HttpResponse<String> post(String path, String body) {
        return CLIENT.sendAsync(request(path).POST(HttpRequest.BodyPublishers.ofString(body)).build(),
                HttpResponse.BodyHandlers.ofString()).join();
    }

    private HttpRequest.Builder request(String path) {
        return HttpRequest.newBuilder(URI.create("http://127.0.0.1:" + port + path)).timeout(Eventually.PATIENCE);
    }
}
