package com.example.notifications;

import io.github.sluicemq.HopelessException;
import io.github.sluicemq.SnoozeException;
import io.github.sluicemq.spring.RateLimited;
import io.github.sluicemq.spring.messaging.SluiceHeaders;
import io.github.sluicemq.spring.messaging.SluiceListener;
import java.io.IOException;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse.BodyHandlers;
import java.time.Duration;
import org.springframework.messaging.handler.annotation.Header;
import org.springframework.stereotype.Component;

/** Posts each payment to its merchant. What it throws is all the retry logic there is. */
@Component
class Notifier {
    private final HttpClient http = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
    private final Merchants merchants;
    private final Ledger ledger;

    Notifier(Merchants merchants, Ledger ledger) {
        this.merchants = merchants;
        this.ledger = ledger;
    }

    @SluiceListener(value = "notify", concurrency = "5-100")
    @SluiceListener(value = "notify.retry", concurrency = "5")
    @RateLimited(value = "merchant", key = "#payment.merchant", maxWait = "1s")
    public void send(Payment payment, @Header(SluiceHeaders.MESSAGE_ID) String id)
            throws IOException, InterruptedException {
        // A message may come twice, but its id stays the same, so the merchant can tell.
        HttpRequest request = HttpRequest.newBuilder(merchants.addressOf(payment.merchant()))
                .header("Idempotency-Key", id).timeout(Duration.ofSeconds(30))
                .POST(BodyPublishers.ofString("payment " + payment.number())).build();
        int status = http.send(request, BodyHandlers.discarding()).statusCode();
        switch (status) {
            case 200 -> ledger.close(payment.merchant(), id);
            case 429 -> throw SnoozeException.ofKey(Duration.ofSeconds(1)); // this merchant waits, at no cost
            case 410 -> throw new HopelessException(payment.merchant() + " has closed");
            default -> throw new IOException(payment.merchant() + " answered " + status);
        }
    }

    /** A real service would keep its dead letters for {@code sluice queue redrive}. */
    @SluiceListener("notify.dead")
    public void giveUp(@Header(SluiceHeaders.KEY) String merchant, @Header(SluiceHeaders.MESSAGE_ID) String id) {
        ledger.giveUp(merchant, id);
    }
}
