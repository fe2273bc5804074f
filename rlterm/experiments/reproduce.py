"""Running one of the papers' experiments twice: with the paper's settings, and with rlterm's defaults."""

import dataclasses
import time
from collections.abc import Iterator

import numpy as np

from rlterm.agents.policy import Policy, TablePolicy
from rlterm.analysis.evaluate import Scores, evaluate
from rlterm.core.figures import Figure, Note, Phrase, Sheet
from rlterm.core.settings import NO_END
from rlterm.core.words import brief, duration, number, parse_value, plural
from rlterm.envs import exact
from rlterm.experiments.papers import EXPERIMENTS, Experiment
from rlterm.experiments.progress import Bar
from rlterm.session import Session
from rlterm.session.training import Training
from rlterm.store import places

_SLICE_SECONDS = 0.1
_PROBE_SECONDS = 3


def listing() -> Figure:
    rows: list[list[Phrase]] = [[(name, "cool"), each.summary, each.published] for name, each in EXPERIMENTS.items()]
    return Sheet(["name", "experiment", "published"], rows)


def as_published(experiment: Experiment, seed: int) -> Session:
    return Session(experiment.env, experiment.algo, seed, experiment.env_args, **experiment.settings)


def _by_default(experiment: Experiment, seed: int) -> Session:
    return Session(experiment.env, experiment.default_algo or experiment.algo, seed, experiment.env_args)


def cost(experiment: Experiment) -> str:
    """How long the two runs would take here in full, from a few seconds of each."""
    seconds: list[str] = []
    for session in (as_published(experiment, 0), _by_default(experiment, 0)):
        session.train(steps=session.settings.warmup)
        trial = session.train(seconds=_PROBE_SECONDS)
        steps = session.settings.budget if seconds else experiment.episodes * experiment.steps_per_episode
        seconds.append(duration(steps * trial.seconds / trial.steps))
        session.close()
    return f"In full this takes about {seconds[0]} with the paper's settings, and {seconds[1]} with the defaults."


def _train(session: Session, episodes: int, seconds: float | None, label: str, progress: Bar) -> None:
    if episodes:
        session.break_when(f"episode >= {episodes} and (terminated or truncated)")
    training = Training(session, NO_END if episodes else session.settings.budget, seconds)
    while not training.done:
        training.run(_SLICE_SECONDS)
        share = max(training.share, session.episodes / episodes if episodes else 0)
        progress(label, min(share, 0.99), f"{brief(session.steps)} {session.unit}s")
    progress(label, 1, "")
    session.unbreak()


def _improved(session: Session) -> Policy:
    model = session.task.model
    assert model is not None
    return TablePolicy(session.task, exact.action_values(model, np.append(session.v, 0), session.settings.gamma))


def _told(scores: Scores, session: Session) -> str:
    work = f"{plural(session.episodes, session.agent.layout.lap)} in {duration(session.seconds)}"
    if scores.exact is not None and scores.exact_unlimited is not None:
        return (
            f"{scores.exact_unlimited:.2%} with no step limit, {scores.exact:.2%} within {scores.limit} (exact; {work})"
        )
    low, high = (number(bound) for bound in scores.interval)
    return f"{number(scores.mean)} over {scores.episodes} greedy episodes (95%: {low} to {high}; {work})"


def figure(session: Session, caption: str, words: str) -> Figure:
    return dataclasses.replace(session.show(*map(parse_value, words.split())).figure(), title=caption)


def reproduce(name: str, seed: int, seconds: float | None, progress: Bar) -> Iterator[Figure]:
    """The figures, then the results. `seconds` limits each of the two runs."""
    experiment, start = EXPERIMENTS[name], time.monotonic()
    yield Note([(f"{name}: {experiment.summary}", "strong"), (experiment.source, "dim")])
    results, kept = [], []
    for label, begin in (("paper", as_published), ("defaults", _by_default)):
        session, published = begin(experiment, seed), begin is as_published
        _train(session, experiment.episodes * published, seconds, f"{name}, {label}", progress)
        policy = _improved(session) if published and experiment.then_greedy else session.policy()
        told = _told(evaluate(session.task, policy, session.task.episodes, seed, lambda done: None), session)
        short_of_budget = seconds and session.steps < session.settings.budget
        cut = session.episodes < experiment.episodes if published else short_of_budget
        if cut and not session.agent.parts().settles:
            told += f"; {session.agent.halted() or 'cut short by --seconds'}"
        results.append(told)
        kept.append(session.save(next(places.unused(f"{name}-{label}"))).stem)
        figures = experiment.figures if published else [("With rlterm's defaults", "chart")]
        for caption, words in figures:
            yield figure(session, caption, words)
        session.close()
    labels = "published", "paper's settings", "rlterm's defaults", "assumed", "why they differ", "sessions"
    sessions = f"rlterm {kept[0]}, rlterm {kept[1]} ({duration(time.monotonic() - start)} in all)"
    texts = experiment.published, *results, experiment.assumed, experiment.difference, sessions
    yield Sheet([], [[(label, "cool"), text] for label, text in zip(labels, texts, strict=True)])
