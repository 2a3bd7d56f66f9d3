package io.github.sluicemq.spring;

import static org.assertj.core.api.Assertions.assertThat;

import io.github.sluicemq.SluiceClient;
import io.github.sluicemq.SluiceException;
import io.github.sluicemq.nodes.Cluster;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyStore;
import java.util.Base64;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.autoconfigure.ssl.SslAutoConfiguration;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;

class SecureConnectionTest {
    @TempDir
    Path directory;

    @Test
    void aServiceLogsInOverTlsAndAWrongPasswordFailsItsStart() throws Exception {
        try (Cluster cluster = Cluster.plan(1)) {
            KeyStore keys = keysOf(cluster.servers());
            Path certificate = pem("CERTIFICATE", keys.getCertificate("node").getEncoded());
            Path key = pem("PRIVATE KEY", keys.getKey("node", "secret".toCharArray()).getEncoded());
            cluster.node(0).addFlags("--tls-cert", certificate.toString(), "--tls-key", key.toString(),
                    "--admin-password-file", Files.writeString(directory.resolve("password"), "sesame99").toString());
            cluster.start();

            ApplicationContextRunner runner = new ApplicationContextRunner()
                    .withConfiguration(AutoConfigurations.of(SslAutoConfiguration.class, SluiceAutoConfiguration.class))
                    .withPropertyValues("sluice.servers=" + cluster.servers(), "sluice.startup-wait=60s",
                            "sluice.username=admin", "sluice.ssl.bundle=sluice",
                            "spring.ssl.bundle.pem.sluice.truststore.certificate=" + certificate.toUri());
            runner.withPropertyValues("sluice.password=sesame99")
                    .run(context -> assertThat(context.getBean(SluiceClient.class).isConnected()).isTrue());
            runner.withPropertyValues("sluice.password=barley99").run(context ->
                    assertThat(context).getFailure().hasRootCauseInstanceOf(SluiceException.Unauthenticated.class));
        }
    }

    private KeyStore keysOf(String address) throws Exception {
        Path store = directory.resolve("store.p12");
        Process keytool = new ProcessBuilder(Path.of(System.getProperty("java.home"), "bin", "keytool").toString(),
                "-genkeypair", "-keyalg", "EC", "-alias", "node", "-dname", "CN=node", "-storepass", "secret",
                "-ext", "san=ip:" + address, "-keystore", store.toString()).start();
        assertThat(keytool.waitFor()).isZero();
        return KeyStore.getInstance(store.toFile(), "secret".toCharArray());
    }

    private Path pem(String type, byte[] der) throws IOException {
        return Files.writeString(Files.createTempFile(directory, null, ".pem"),
                "-----BEGIN %1$s-----\n%2$s\n-----END %1$s-----\n".formatted(type,
                        Base64.getMimeEncoder().encodeToString(der)));
    }
}
