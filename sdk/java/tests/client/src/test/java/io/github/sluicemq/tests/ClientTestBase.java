package io.github.sluicemq.tests;

import io.github.sluicemq.SluiceClient;
import io.github.sluicemq.SluiceException;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Timeout;

/** Gives each test a client of the shared node, and keeps what its callbacks are told. */
@Timeout(120)
abstract class ClientTestBase {
    final BlockingQueue<SluiceException> errors = new LinkedBlockingQueue<>();
    final BlockingQueue<SluiceException> blocks = new LinkedBlockingQueue<>();
    final SluiceClient client =
            Shared.builder().onError(errors::add).onBlocked((queue, cause) -> blocks.add(cause)).connect();

    @AfterEach
    void closeClient() {
        client.close();
    }
}
