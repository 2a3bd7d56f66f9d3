package com.example.notifications;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.time.Duration;
import java.time.Instant;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.Semaphore;
import org.springframework.stereotype.Component;

/** Records what became of each notification. */
@Component
class Ledger {
    private static final String ROW = "%-10s%-10s%-17s%-10s%s%n";

    private final Map<String, Account> accounts = new HashMap<>();
    private final Set<String> closed = new HashSet<>();
    private final Semaphore closings = new Semaphore(0);
    private Instant began = Instant.now();

    private static final class Account {
        final Set<String> notified = new HashSet<>();
        final Set<String> givenUp = new HashSet<>();
        int repeats;
        Duration doneAfter = Duration.ZERO;
    }

    synchronized void startClock() {
        began = Instant.now();
    }

    /** Returns whether this is the first that the merchant hears of the notification. */
    synchronized boolean hear(String merchant, String id) {
        Account account = accountOf(merchant);
        boolean first = account.notified.add(id);
        account.repeats += first ? 0 : 1;
        return first;
    }

    synchronized void giveUp(String merchant, String id) {
        accountOf(merchant).givenUp.add(id);
        close(merchant, id);
    }

    /** Notes that a notification needs no more work. */
    synchronized void close(String merchant, String id) {
        accountOf(merchant).doneAfter = Duration.between(began, Instant.now());
        if (closed.add(id)) {
            closings.release();
        }
    }

    /** Fails if the next is not closed within the patience. */
    void awaitClosed(int notifications, Duration patience) throws InterruptedException {
        for (int open = notifications; open > 0; open--) {
            if (!closings.tryAcquire(patience.toMillis(), MILLISECONDS)) {
                throw new IllegalStateException(open + " notifications were neither taken nor given up");
            }
        }
    }

    synchronized String table() {
        StringBuilder table = new StringBuilder(
                ROW.formatted("MERCHANT", "NOTIFIED", "REPEATS IGNORED", "GIVEN UP", "DONE AFTER"));
        for (String merchant : Merchants.NAMES) {
            Account account = accountOf(merchant);
            table.append(ROW.formatted(merchant, account.notified.size(), account.repeats, account.givenUp.size(),
                    account.doneAfter.toMillis() + "ms"));
        }
        return table.toString();
    }

    private Account accountOf(String merchant) {
        return accounts.computeIfAbsent(merchant, name -> new Account());
    }
}
