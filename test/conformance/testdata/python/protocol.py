"""What both Python drivers share. The package comment of test/conformance has their protocol."""

import ssl
import sys
import threading
from contextlib import nullcontext
from urllib.parse import parse_qs, urlencode

import sluicemq

_output = threading.Lock()

made = {}
"""Clients, consumers and permits, by the number of the command that made each."""


class Command:
    def __init__(self, line):
        self.id, self.verb, form = line.rstrip("\n").split(" ", 2)
        self.fields = parse_qs(form, keep_blank_values=True, errors="surrogateescape")

    def __contains__(self, name):
        return name in self.fields

    def text(self, name):
        return self.fields.get(name, [""])[0]

    def number(self, name, otherwise):
        return int(self.text(name) or otherwise)

    def seconds(self, name):
        return int(self.text(name)) / 1000 if name in self else None

    def find(self, name):
        return made[self.text(name)]

    def emit(self, kind, fields=None):
        shown = {name: int(v) if v is True else v for name, v in (fields or {}).items() if v is not False}
        with _output:
            sys.stdout.write(f"{self.id} {kind} {urlencode(shown, errors='surrogateescape')}\n")
            sys.stdout.flush()

    def answer(self, result):
        if isinstance(result, sluicemq.Confirm):
            result.add_done_callback(self._confirmed)
        else:
            self.emit("ok", result)

    def _confirmed(self, confirm):
        if error := confirm.exception():
            self.fail(error)
        else:
            self.emit("ok", {"id": confirm.result().id})

    def fail(self, error):
        fields = {"code": "other", "message": str(error)}
        if isinstance(error, sluicemq.SluiceError):
            fields |= {"code": error.code, "limit": error.limit, "retry_after_ms": int((error.retry_after or 0) * 1000)}
        self.emit("error", fields)

    def trace(self):
        if "traceparent" not in self:
            return nullcontext()
        return sluicemq.use_trace(self.text("traceparent"), self.text("tracestate"))

    def messages(self):
        bodies = [body.encode(errors="surrogateescape") for body in self.fields["body"]]
        return list(zip(self.fields["queue"], bodies, strict=True))

    def connect_options(self):
        def on_blocked(queue, cause):
            self.emit("blocked", {"queue": queue, "code": cause.code, "limit": cause.limit})

        options = {"on_blocked": on_blocked}
        if "user" in self:
            options |= {"user": self.text("user"), "password": self.text("password")}
        if "give_up_ms" in self:
            options["give_up_after"] = self.seconds("give_up_ms")
        if "ca" in self:
            options["tls"] = ssl.create_default_context(cafile=self.text("ca"))
        return options

    def publish_options(self):
        options = {
            "key": self.text("key"),
            "headers": {f.removeprefix("header."): self.text(f) for f in self.fields if f.startswith("header.")},
            "priority": self.number("priority", 4),
            "delay": self.seconds("delay_ms"),
            "ttl": self.seconds("ttl_ms"),
            "dedup_id": self.text("dedup_id"),
            "timeout": self.seconds("timeout_ms"),
            "when_full": "fail" if "fail_when_full" in self else None,
        }
        return {name: value for name, value in options.items() if value or value == 0}

    def demand(self):
        return {
            "quotas": self.text("quota"),
            "cost": self.number("n", 1),
            "key": self.text("key"),
            "wait": self.seconds("wait_ms") or 0,
            "timeout": self.seconds("timeout_ms"),
        }

    def keep_permit(self, permit):
        made[self.id] = permit
        permit.on_lost(lambda: self.emit("lost"))

    def announce(self, handler, message):
        names = ("id", "queue", "body", "key", "priority", "attempt", "redelivered", "origin", "reason", "failures")
        fields = {name: getattr(message, name) for name in names}
        headers = {f"header.{name}": value for name, value in message.headers.items()}
        self.emit("message", {"handler": handler, "expires": message.expires is not None, **fields, **headers})

    def end_handler(self, message):
        self.emit("ok")
        match self.text("verdict"):
            case "fail":
                message.nack(RuntimeError(self.text("reason")))
            case "throw":
                raise RuntimeError(self.text("reason"))
            case "hopeless":
                raise sluicemq.Hopeless(self.text("reason"))
            case "snooze":
                raise sluicemq.Snooze(self.seconds("delay_ms"))
            case "snooze_key":
                raise sluicemq.SnoozeKey(self.seconds("delay_ms"))
            case "release":
                message.nack()
