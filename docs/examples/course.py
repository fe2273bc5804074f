"""A policy and some features for docs/course.md. Each function takes the env's observation."""


def stick_on_20(hand):
    total, _dealer, _usable_ace = hand
    return "stick" if total >= 20 else "hit"


def line(state):
    """A straight line through the 1,000-state walk."""
    return [1, state / 500 - 1]
