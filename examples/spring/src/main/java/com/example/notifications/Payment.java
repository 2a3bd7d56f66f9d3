package com.example.notifications;

/** What a merchant is told of. It travels as JSON. */
record Payment(int number, String merchant) {
}
