"""Calls and sessions for the tests of thinkdeep and of reviews."""

from base64 import b64encode

from thoughtline import Session

PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(40))
PNG_BASE64 = b64encode(PNG).decode()
AGREES = "It holds.\nVerdict: agrees"
PATIENCE = 30  # Seconds before a test that would otherwise hang gives up.


def step(number, **more):
    return {
        "step": f"Step text {number}.",
        "step_number": number,
        "total_steps": 3,
        "next_step_required": True,
        "findings": f"Finding {number}.",
        **more,
    }


def final(number=1, **more):
    return step(number, next_step_required=False, **more)


def concluded(*notes):
    session = Session("Why is the queue stuck?")
    session.think("One message is retried for ever.", notes=notes)
    session.conclude("It can't be parsed.", cites=[1])
    return session
