"""What a PPO agent is made of, and how those parts are saved and shown."""

from typing import Any

import numpy as np

from rlterm.agents.deep import setup, trials
from rlterm.agents.deep.agent import DeepAgent
from rlterm.agents.deep.ppo import acting, checks
from rlterm.agents.deep.ppo.algorithm import COLUMNS, FACTS, OWN_CURVES, Epoch, Learner
from rlterm.agents.deep.ppo.defaults import defaults_for
from rlterm.agents.deep.ppo.distributions import distribution
from rlterm.agents.deep.ppo.likeliest import LikeliestPolicy
from rlterm.agents.deep.ppo.networks import ActorCritic
from rlterm.agents.deep.ppo.rollout import SAMPLE_BYTES, Rollout
from rlterm.agents.deep.ppo.settings import PPOSettings
from rlterm.agents.deep.ppo.why import explanation
from rlterm.agents.network_part import Gradient, Speed
from rlterm.agents.parts import Finding, Parts, Tables
from rlterm.agents.policy import Policy
from rlterm.core.arrays import Array, State, fill, nested, part, read_only, record, require_indices
from rlterm.core.errors import Error, require
from rlterm.core.figures import Explanation
from rlterm.core.random import generator
from rlterm.core.recording import Layout, Row
from rlterm.core.schedule import schedule
from rlterm.core.threads import Threads, job_queue
from rlterm.core.words import number
from rlterm.envs.preprocessing import preprocessor
from rlterm.envs.task import Task

_SPARE_FRAMES = 10  # of each copy: back to a key frame, the newest, and one at which time ran out


class PPO(DeepAgent):
    settings_class = PPOSettings
    settings: PPOSettings
    takes_vector_actions = True

    def __init__(self, task: Task, settings: PPOSettings, seed: int) -> None:
        copies, samples = settings.copies, settings.copies * settings.rollout
        self.layout = Layout(COLUMNS, [*OWN_CURVES, trials.CURVE], copies, updates=2)
        super().__init__(task, settings, seed)
        if samples < 2:
            raise Error("copies times rollout must be 2 or more, since advantages are compared within a rollout.")
        self.preprocessor = seen = preprocessor(task, settings, seed)
        rollout_bytes = samples * (seen.usual + SAMPLE_BYTES + 8 * task.actions.size)
        self.nets = nets = ActorCritic(settings, seen, seed, {f"rollout={settings.rollout:,}": rollout_bytes})
        self.distribution = distribution(task.actions, copies, nets.log_std, nets.adams["log_std"].gradient)
        self.envs = seen.envs(copies, seed)
        self.store = seen.store(copies, settings.rollout + settings.frames + _SPARE_FRAMES)
        self.store.begin(self.envs.outcome.observations)
        self.rollout, self.rng = Rollout.blank(samples, task.actions.size or 1), generator(seed, "agent")
        self.trials = trials.Trials(seen, nets.actor, seed, self.distribution.likeliest)
        self._facts, self._episodes, self._speed = np.zeros(len(FACTS)), np.zeros((copies, 2)), Speed(samples)
        self.facts = record(FACTS, self._facts)
        self.facts.value_scale = 1
        self._helper: Threads | None = None
        self._prepare()

    @classmethod
    def defaults(cls, task: Task) -> dict[str, Any]:
        return defaults_for(task)

    def _prepare(self) -> None:
        settings, nets = self.settings, self.nets
        self._end_helper()
        nets.prepare(settings)
        numbers = {name: value for name, value in settings.values().items() if not isinstance(value, str)}
        numbers |= {"shared": nets.shared, "outputs": nets.outputs}
        self.learner = Learner(
            nets.trained("actor", self.store.frames),
            nets.trained("actor" if nets.shared else "critic", self.store.frames),
            self.distribution,
            nets.adams["log_std"],
            self.rollout,
            schedule(settings, "lr"),
            self.rng,
            job_queue(),
            record(tuple(numbers), np.array([*numbers.values()], float)),
            self.facts,
            record(COLUMNS, self.tape.extra),
        )
        self.distribution.refresh()
        acting.look(self.learner)

    # Learning

    def advance(self, steps: int, action: Any = None) -> None:
        forced = np.zeros(0) if action is None else self.distribution.taken(action)
        if self._threads > 1 and not self._helper and self.nets.can_train_apart:
            self._helper = Threads(self.learner.queue, Epoch(self.learner), 1, (self.nets, self.store))

        def run(rounds: int) -> bool:
            return acting.run(self.envs.batch, self.learner, self._episodes, self.tape, rounds, forced)

        self._take_rounds(steps, run, self.nets.actor.weights)

    def halted(self) -> str:
        found = "diverged: an output or a gradient is no longer a number. Go `back`, then lower lr"
        return found * bool(self.facts.diverged)

    def _forget_divergence(self) -> None:
        self.facts.diverged = 0

    def _end_helper(self) -> None:
        if self._helper:
            self._helper.close()
        self._helper = None

    def close(self) -> None:
        self._end_helper()
        super().close()

    # Saving

    def _own(self) -> State:
        own = {"facts": self._facts, "rng": self.rng.word, "episodes": self._episodes}
        for name, adam in self.nets.adams.items():
            own |= nested(f"adam.{name}", adam.arrays())
        return own | nested("weights", self.nets.flat()) | self.preprocessor.arrays()

    def state(self) -> State:
        state = self._own() | nested("copy", self.envs.state()) | nested("trials", self.trials.state())
        return state | nested("rollout", self._gathered()) | nested("frames", self.store.state())

    def _gathered(self) -> State:
        return self.rollout.arrays(int(self.facts.gathered))

    def restore(self, state: State) -> None:
        fill(self._own(), state)
        facts, rollout, copies = self.facts, self.rollout, self.settings.copies
        require(np.isfinite(self._facts).all() and facts.updates >= 0 and facts.value_scale > 0, "a count or a value")
        require(0 <= facts.gathered < len(rollout.slots) and facts.gathered % copies == 0, "the rollout's length")
        fill(self._gathered(), part("rollout", state))
        require_indices(rollout.slots, len(self.store.frames.ages), "a sample's frame")
        if not self.task.continuous:
            require_indices(rollout.actions, len(self.task.actions), "a sample's action")
            require_indices(self.recording.steps()["sample_action"], len(self.task.actions), "a recorded sample")
        self.preprocessor.rescaled()
        self.envs.restore(part("copy", state))
        self.trials.restore(part("trials", state))
        self.store.restore(part("frames", state))
        if self.envs.why_restarted():  # the samples so far end as if time had run out
            rollout.goes_on[max(int(facts.gathered) - copies, 0) :] = False
            self.store.begin(self.envs.outcome.observations)
            self._episodes[:], self.tape.now.truncated = 0, 1
        self._prepare()

    # Showing

    def policy(self, latest: bool = False) -> Policy:
        actor = self.nets.actor.twin(1, self.trials.played(latest))
        return LikeliestPolicy(self.preprocessor, actor, self.distribution, self.trials.label(latest))

    def explain(self, row: Row) -> Explanation:
        return explanation(self.task, row)

    def parts(self) -> Parts:
        nets, continuous = self.nets, self.task.continuous
        network = setup.part_of(
            self.preprocessor,
            self.envs,
            live=nets.module,
            played=lambda latest: nets.new_module(self.trials.played(latest)),
            inputs=self._inputs,
            output="action" if continuous else "logit",
            gradients=self._gradients,
            notes=self._notes,
            values_of=None if self.task.states else self._mapped,
        )
        return Parts(
            scene=lambda: setup.scene_of(self.envs, self._episodes[0, 0]),
            world=self.envs.worlds[0],
            action_values=lambda: self.distribution.shown(nets.actor.passes.outputs[:1])[0],
            action_title="mean action" if continuous else "π(·|s)",
            tables=self._tables if self.task.states else None,
            network=network,
            others=[self._speed],
            curves=("return", *OWN_CURVES),
            greedy_return=lambda _: self.trials.score(),
            parameters=lambda: nets.edited().named(),
            editable=lambda: nets.edited().flat(),
            inexact=self.envs.why_inexact,
            restarted=self.envs.why_restarted(),
            notices=setup.device_notices(self.settings, nets.actor),
            roles={"discount": "gamma", "step size": "lr", "frames": "frames"},
            checks=[self._findings],
        )

    def _findings(self) -> list[Finding]:
        usual = PPOSettings().changed(self.defaults(self.task))
        return list(checks.findings(self.task, self.recording, self.settings, usual))

    def _inputs(self, count: int) -> Array:
        frames, rounds = self.store.frames, min(self.steps // self.settings.copies, self.settings.rollout)
        held = (frames.newest - len(frames.newest) * np.arange(1, rounds + 1)[:, None]).ravel() % len(frames.ages)
        return setup.inputs_at(frames, self.nets.actor, held, count)

    def _gradients(self) -> dict[str, Gradient]:
        lr, found = self.learner.lr.at(self.steps), dict[str, Gradient]()
        for name, network in self.nets.networks.items():
            own = setup.adam_gradients(network, self.nets.adams[name], lr, self.settings.adam_epsilon)
            found |= {f"{name}.{layer}": gradient for layer, gradient in own.items()}
        return found

    def _notes(self) -> list[str]:
        facts, source = self.facts, "the actor's last output" if self.nets.shared else "critic.out"
        notes = [f"V = {number(facts.value_mean)} + {number(facts.value_scale)}·{source}"]
        if spreads := self.task.actions.size:
            std = self.task.actions.label(np.exp(self.nets.log_std[:spreads]) * self.distribution.reach)  # type: ignore[union-attr]
            notes.append(f"Actions have a standard deviation of {std}")
        return [setup.back_end(self.nets.actor), *notes, self.trials.summary()]

    def _judged(self, observations: Array) -> tuple[Array | None, Array]:
        """π(·|s), if actions are discrete, and V(s)."""
        outputs = [setup.outputs_for(self.preprocessor, each, observations) for each in self.nets.networks.values()]
        values = self.facts.value_mean + self.facts.value_scale * outputs[-1][:, -1].astype(float)
        return None if self.task.continuous else read_only(self.distribution.shown(outputs[0])), read_only(values)

    def _tables(self) -> Tables:
        pi, v = self._judged(np.arange(self.task.states)[:, None])
        return Tables(here=int(self.envs.outcome.observations[0, 0]), own_v=v, pi=pi)

    def _mapped(self, observations: Array) -> Array:
        """Numbers whose largest is V(s), at the likeliest action."""
        pi, v = self._judged(observations)
        return v[:, None] if pi is None else v[:, None] + pi - pi.max(axis=1, keepdims=True)
