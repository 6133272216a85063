"""What makes an outcome wrong, right, or worse than another."""

from .cases import sha256


def wrong_runs(case, outcome):
    """The runs that the model did not ask for: other arguments, a broken or withdrawn call, or one run twice."""
    left, wrong = list(case.calls), []
    for run in outcome.runs:
        if run in left:
            left.remove(run)
        else:
            wrong.append(run)
    return wrong


def is_right(case, outcome):
    """No wrong call ran. Of a sound stream every call ran, too, and the client raised nothing."""
    if wrong_runs(case, outcome):
        return False
    if case.is_flawed or case.fails:
        return True
    return len(outcome.runs) == len(case.calls) and outcome.error is None


def losses(case, direct, outcome):
    """What the client had without toolwire and lacks with it. Anything is better than a wrong call."""
    if wrong_runs(case, direct):
        return []
    checks = {
        "a call did not run": len(outcome.runs) < len(direct.runs),
        # To raise on a stream that failed is no loss, even where the client would not have noticed.
        "the client raised": outcome.error is not None and direct.error is None and not case.fails,
        "the text differs": sha256(direct.text) == case.text_sha256 != sha256(outcome.text),
        "the model was not asked again": direct.error is None and len(outcome.requests) < len(direct.requests),
    }
    return [loss for loss, happened in checks.items() if happened]


def must_end_in_an_error(case, way):
    """Whether docs/relay.md has the relay end this stream in an error, where a client on its own might go on.

    These are the only streams on which toolwire may be behind going direct, and the table counts each such time.
    """
    # A client that went on would take part of a reply for all of it.
    if case.fails:
        return True
    # Without a name there is no call to tell the model about, and to drop it in silence would hide it from the user.
    if case.name == "chat/no-name":
        return True
    # Live arguments can't be taken back, and only an error keeps a client from running them.
    return way == "live" and (case.is_flawed or case.name == "responses/final-overrides-deltas")
