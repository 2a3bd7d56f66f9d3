package com.example.notifications;

import io.github.sluicemq.Message;
import io.github.sluicemq.Receipt;
import io.github.sluicemq.spring.messaging.SluiceTemplate;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.boot.CommandLineRunner;
import org.springframework.stereotype.Component;
import org.springframework.util.Assert;

/** Takes many payments at once, and prints what became of their notifications. */
@Component
class Spike implements CommandLineRunner {
    private final SluiceTemplate template;
    private final Ledger ledger;
    private final int payments;

    Spike(SluiceTemplate template, Ledger ledger, @Value("${payments}") int payments) {
        Assert.isTrue(payments > 0, "a spike needs at least one payment");
        this.template = template;
        this.ledger = ledger;
        this.payments = payments;
    }

    @Override
    public void run(String... args) throws InterruptedException {
        ledger.startClock();
        List<CompletableFuture<Receipt>> receipts = IntStream.range(0, payments)
                .mapToObj(number -> announce(new Payment(number, Merchants.nameFor(number)))).toList();
        receipts.forEach(CompletableFuture::join);
        ledger.awaitClosed(payments, Duration.ofMinutes(1));
        System.out.print(ledger.table());
    }

    private CompletableFuture<Receipt> announce(Payment payment) {
        return template.sendAsync(Message.toQueue("notify").key(payment.merchant()), payment);
    }
}
