"""A user's mistakes, and the lookup that answers a misspelt name with the nearest one."""

from collections.abc import Iterable

# What people type from the book or from other tools, and what it may be called here.
_SYNONYMS = {"α": "alpha", "γ": "gamma", "ε": "epsilon", "λ": "trace", "lambda": "trace gae-lambda", "n": "n-step"}
_SYNONYMS |= {"discount": "gamma", "learning-rate": "lr alpha", "lr": "alpha", "δ": "td-error", "delta": "td-error"}
_SYNONYMS |= {"s": "state", "a": "action", "r": "reward", "undo": "back", "sessions": "ls"}


class Error(Exception):
    """A mistake whose message names the cause, and needs no traceback."""


class DamagedError(Error):
    """Saved data that is not what it claims to be."""


class UntrustedError(Error):
    """A session that would run code which the user has not agreed to run."""


class UnsuitableError(Error):
    """Why an algorithm cannot run on a task, as the end of a sentence about it: "needs discrete states"."""


class NoPolicyError(Error):
    """An agent that rlterm can watch, but cannot ask what it would do."""


class UserCodeError(Error):
    """An exception in the user's own agent or environment. The message holds their traceback."""


def require(holds: object, what: str) -> None:
    """Check one fact about saved data, before compiled code relies on it."""
    if not holds:
        raise DamagedError(f"{what} is out of range")


def spelling(name: str) -> str:
    """Names ignore letter case, and `_` equals `-`."""
    return name.strip().lower().replace("_", "-")


def nearest(name: str, names: Iterable[str]) -> str:
    """The one of `names` that `name` may be a slip for, or nothing."""
    import difflib

    known = {spelling(each): each for each in names}
    near = [each for each in _SYNONYMS.get(spelling(name), "").split() if each in known]
    near += difflib.get_close_matches(spelling(name)[:80], known, n=1)
    near += sorted((each for each in known if len(name) > 3 and each.startswith(spelling(name))), key=len)
    return known[near[0]] if near else ""


def find(name: str, names: Iterable[str], kind: str) -> str:
    """Return `name` as `names` spells it, or raise an error that offers the nearest match."""
    names = list(names)
    for each in [name] if name in names else names:
        if spelling(each) == spelling(name):
            return each
    message = f"unknown {kind} {name[:80]!r}."
    if near := nearest(name, names):
        message += f" Did you mean {near}?"
    if 1 < len(names) <= (6 if near else 30):
        message += f" Choose from: {', '.join(names)}."
    raise Error(message)
