"""mypy checks this file, and fails if one of its ignores is not needed."""

import sluicemq


def plain(message: sluicemq.Message) -> None: ...
async def asynchronous(message: sluicemq.Message) -> None: ...


async def slips(c: sluicemq.Client, a: sluicemq.aio.Client) -> None:
    c.consume("q", plain)
    c.consume("q", print)
    c.consume("q", lambda message: c.publish("out", message.body))
    c.consume("q", lambda message: message.ack())
    c.consume("q", asynchronous)  # type: ignore[arg-type]
    c.start_consumer("q", asynchronous)  # type: ignore[arg-type]
    await a.consume("q", asynchronous)
    await a.consume("q", plain)  # type: ignore[arg-type]
