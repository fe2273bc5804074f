"""Users' own scripts and notebooks, run unchanged."""

import json
import random
import runpy
import signal
import sys
import textwrap
import threading
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from rlterm import Error, Script, Session
from rlterm.session import panels
from tests.support import eventually, repl, rlterm, rlterm_json

LAKE = """
import random
import gymnasium as gym
import numpy as np

random.seed(3)
env = gym.make("FrozenLake-v1", is_slippery=False, desc=["SF", "HF", "FG"])
table, gamma, epsilon, returns = np.zeros((6, 4)), 0.9, 1.0, []
for episode in range(300):
    state, done = env.reset(seed=episode)[0], False
    while not done:
        action = random.randrange(4) if random.random() < epsilon else table[state].argmax()
        after, reward, terminated, truncated, _ = env.step(action)
        table[state, action] += 0.5 * (reward + gamma * table[after].max() - table[state, action])
        state = after
        done = terminated or truncated
    epsilon *= 0.99
    returns.append(reward)

exam = gym.make("FrozenLake-v1", is_slippery=False, desc=["SF", "HF", "FG"])
state, done = exam.reset()[0], False
while not done:
    state, reward, done, cut, _ = exam.step(table[state].argmax())
    done |= cut
print("result", reward, table.sum())
"""
DQN = """
import argparse, copy, random
import gymnasium as gym, numpy as np, torch

def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--rounds", type=int, default=240)
    rounds, returns, totals = parser.parse_args().rounds, [], np.zeros(2)
    random.seed(0), torch.manual_seed(0)
    envs = gym.make_vec("CartPole-v1", 2, "sync")
    online = torch.nn.Sequential(torch.nn.Linear(4, 16), torch.nn.Tanh(), torch.nn.Dropout(0.1), torch.nn.Linear(16, 2))
    target, optimizer = copy.deepcopy(online), torch.optim.SGD(online.parameters(), 0.01)
    seen = envs.reset(seed=0)[0]
    for turn in range(rounds):
        q_values = online(torch.from_numpy(seen))
        actions = np.array([random.randrange(2) if random.random() < 0.3 else a for a in q_values.argmax(1).tolist()])
        after, rewards, ended, cut, _ = envs.step(actions)
        loss = (q_values[range(2), actions] - 1 - 0.9 * target(torch.from_numpy(after)).amax(1).detach()).square().mean()
        optimizer.zero_grad(), loss.backward()
        optimizer.step()
        if turn % 20 == 0: target.load_state_dict(online.state_dict())
        seen, totals = after, totals + rewards
        returns += totals[ended | cut].tolist()
        totals[ended | cut] = 0
    print("result", returns, loss.item())

if __name__ == "__main__":
    main()
"""
OWN_ENV = """
import gymnasium as gym
import random

draws = []

class Sized(gym.Env):
    rows, cols = 2, 3

class Moving(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(6), gym.spaces.Discrete(2)
    P = {s: {a: [(1.0, to, float(to == 5), to == 5)] for a, to in enumerate([s + (s % 3 < 2), s % 3 + 3])} for s in range(6)}

    def reset(self, seed=None, options=None):
        self.s = 0
        return 0, {}

    def step(self, move):
        draws.append(random.random())
        _, self.s, reward, ended = self.P[self.s][move][0]
        return self.s, reward, ended, False, {}

class Room(Sized, Moving):
    pass
"""
OBJECTS = """
import collections, pickle, random, sys
import room

class Learner:
    def __init__(self):
        self.Q, self.discount, self.other_q = collections.defaultdict(lambda: [0.0, 0.0]), 0.5, [[1.0, 2.0]] * 6

    def play(self, env, learning):
        s, total = env.reset()[0], 0
        for t in range(4):
            if random.random() < 0.5:
                s2, r, done, *_ = env.step(a := 0)
            else:
                s2, r, done, *_ = env.step(a := 1)
            if learning:
                self.Q[s][a] = r + self.discount * max(self.Q[s2])
            s, total = s2, total + r
            if done:
                break
        return total

def main():
    random.seed(1)
    learner, env, returns, log = Learner(), room.Room(), [], open("log.txt", "w")
    for _ in range(40):
        learner.play(env, False)
    for i in range(120):
        returns.append(learner.play(env, True))
        if i % 10 == 0:
            learner.play(env, False)
    log.write("written")
    return returns

returns = main()
print("result", returns, sum(room.draws), open("log.txt").read(), pickle.loads(pickle.dumps(room.Room())).reset())
sys.exit(0)
"""


@pytest.fixture
def start():
    """Write a script, with (old, new) replacements, and run it up to its first step."""
    started = []

    def start(text, *edits, args=(), name="train.py"):
        for old, new in edits:
            assert old in text
            text = text.replace(old, new)
        Path(name).write_text(text)
        started.append(Script(name, *args))
        return started[-1]

    yield start
    for each in started:
        each.close()


@pytest.fixture
def as_under_python(capsys, monkeypatch):
    """Check that the script has printed the result that it prints by itself, and return that."""

    def check(session, *args):
        def result():
            return [line for line in capsys.readouterr().out.splitlines() if line.startswith("result")]

        session.close()
        followed = result()
        monkeypatch.setattr(sys, "argv", ["train.py", *args])
        monkeypatch.syspath_prepend(Path.cwd())
        sys.modules.pop("room", None)
        try:
            runpy.run_path("train.py", run_name="__main__")
        except SystemExit as leaving:
            assert not leaving.code
        sys.modules.pop("room", None)
        assert len(followed) == 1 and followed == result()
        return followed[0]

    return check


def flat(shown):
    return " ".join(str(shown).split())


def look_at_everything(session):
    random.random(), np.random.random()
    for name in [None, *panels.available(session)]:
        assert str(session.show(name))
    assert str(session.timeline()) and str(session.doctor())


def test_a_script_waits_at_its_first_step_and_computes_what_python_does(start, as_under_python):
    hookless = gym.wrappers.TimeLimit.step
    session = start(LAKE)
    assert (session.steps, session.variables["episode"], "after" in session.variables) == (0, 0, False)
    assert session.q is session.variables["table"]
    session.step(3), session.episode(), session.train(200)
    look_at_everything(session)
    session.evaluate(3)
    assert "has ended" in session.train().ending
    assert session.returns.tolist() == session.variables["returns"]
    assert session.steps == session.lengths.sum() + 3
    assert session.agent.recording.curve("test return").values.tolist() == [1]
    assert "test: In" in str(session.why())
    assert as_under_python(session).startswith("result 1")
    assert gym.wrappers.TimeLimit.step is hookless


def test_why_shows_the_line_the_transition_and_the_entry_at_a_breakpoint(start):
    session = start(LAKE)
    session.break_when("reward > 0")
    assert "where reward > 0" in session.train().ending
    told = flat(session.why())
    assert "train.py:13 after, reward, terminated, truncated, _ = env.step(action)" in told
    assert "In 3 chose ↓, reached 5, reward 1, the end" in told and "Q(3,↓) from 0 to 0.5" in told
    assert session.q.sum() == 0.5 and len(session.timeline()) == session.lengths[-1]
    assert "true v*(s)" in str(session.show("truth")) and "γ 0.9" in str(session.show("truth"))


def test_variables_stop_a_run_and_can_be_plotted_and_tuned(start):
    session = start(LAKE)
    with pytest.raises(Error, match="Did you mean epsilon"):
        session.break_when("epsilom < 1")
    session.break_when("epsilon < 0.5")
    session.train()
    assert session.variables["episode"] == 69 and len(session.returns) == 69  # 0.99 ** 69 is the first below a half
    session.unbreak()
    curve = session.plot("epsilon").figure().series[0]
    assert curve.values[0] > 0.99 and curve.values[-1] < 0.52 and (np.diff(curve.values) <= 0).all()
    assert session.plot("returns").figure().series[0].values.tolist() == session.returns.tolist()
    session.plot("table.max() * 2"), session.tune(epsilon=0.25)
    session.train(episodes=10)
    assert len(session.returns) == 79 and session.variables["epsilon"] == pytest.approx(0.25 * 0.99**10)
    session.train()
    assert session.plot("table.max() * 2").figure().series[0].values[-1] == pytest.approx(2)


def test_a_functions_networks_and_a_vector_env(start, as_under_python):
    session = start(DQN, args=["--rounds", 120])
    assert session.net is session.variables["online"] and session.q is None
    before = session.net[3].bias.detach().clone()
    (record,) = session.step()
    assert session.steps == 2 and not session.net[3].bias.equal(before)
    assert "weights of online moved" in flat(record) and "layer 3 by" in flat(record)
    look_at_everything(session)
    session.break_when("terminated and copy == 1")
    session.train()
    assert "copy 1" in flat(session.why()) and session.variables["ended"][1]
    session.unbreak(), session.use("target")
    assert session.net is session.variables["target"]
    session.train()
    assert session.steps == 240 and session.variables["turn"] == 119
    assert as_under_python(session, "--rounds", "120").startswith(f"result {session.returns.tolist()}")


def test_an_objects_table_a_hand_made_env_and_tests_between_episodes(start, as_under_python):
    Path("room.py").write_text(OWN_ENV)
    session = start(OBJECTS)
    session.train(300)
    look_at_everything(session)
    assert session.q is session.variables["learner"].Q and session.task.actions.glyphs == "→↓"
    session.train()
    assert [(loop.trains, loop.episodes) for loop in session.agent.loops()] == [(False, 40), (True, 120), (False, 12)]
    assert session.returns.tolist() == session.variables["returns"]
    assert session.v[0] == 0.25 and session.evaluate(1).exact == 1
    assert "written" in as_under_python(session)


def test_an_envs_table_is_not_used_if_its_steps_disagree(start):
    Path("room.py").write_text(OWN_ENV.replace("return self.s, reward,", "return self.s, reward - 1,"))
    session = start(OBJECTS)
    session.train(50)
    assert "truth" not in panels.available(session) and "P is not used" in session.notices[0]


VECTORS = """
import gymnasium as gym, numpy as np
from gymnasium.wrappers import NormalizeObservation, NormalizeReward, RecordEpisodeStatistics

def wrapped():
    return NormalizeReward(NormalizeObservation(RecordEpisodeStatistics(gym.make("Pendulum-v1", max_episode_steps=7))))

envs = {}
envs.reset(seed=0), envs.action_space.seed(0)
returns, totals = [], np.zeros(envs.num_envs)
for _ in range(60):
    _, rewards, terminated, truncated, info = envs.step(envs.action_space.sample())
    totals += rewards
    stats = info.get("final_info", info).get("episode")
    returns += (stats["r"] if stats else totals)[terminated | truncated].tolist()
    totals[terminated | truncated] = 0
envs.close()
"""


@pytest.mark.parametrize(
    ("made", "world"),
    [
        ("gym.make_vec('CartPole-v1', 3)", "angle"),
        ("gym.make_vec('CartPole-v1', 2, 'async')", "angle"),
        ("gym.make_vec('Blackjack-v1', 2, 'sync')", "world"),
        ("gym.vector.SyncVectorEnv([wrapped] * 2, autoreset_mode='SameStep')", "spin"),
    ],
)
def test_vector_envs_of_each_kind(start, made, world):
    session = start(VECTORS.format(made))
    assert all(record.known for record in session.step(10))
    assert world in str(session.show("world"))
    session.train()
    assert session.steps == 60 * session.variables["envs"].num_envs
    assert len(session.returns) > 2 and session.returns.tolist() == session.variables["returns"]


def test_stable_baselines_with_an_eval_env(start, as_under_python):
    session = start("""
from stable_baselines3 import A2C
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.env_util import make_vec_env
exam = EvalCallback(make_vec_env("CartPole-v1", seed=1), eval_freq=20, n_eval_episodes=1, verbose=0)
model = A2C("MlpPolicy", make_vec_env("CartPole-v1", 2, seed=0), seed=0).learn(160, exam)
print("result", [each["r"] for each in model.ep_info_buffer], model.policy.value_net.bias.item())
""")
    assert session.net is session.variables["model"].policy
    session.step(12)
    assert "model.policy" in str(session.show()) and session.evaluate(1).mean > 0
    session.train()
    training, test = session.agent.loops()
    assert (training.trains, training.steps, test.trains, test.episodes) == (True, 160, False, 4)
    assert as_under_python(session).startswith(f"result {session.returns.tolist()}")


def test_a_notebook_runs_without_its_magics_and_shell_lines(start, capsys):
    first, second = LAKE.split("\n\nexam =")
    cells = [
        "%matplotlib inline\n!touch ran \\\n  too\nif True:\n    %pip install x\n%time m = 2\nn = (7\n% 4)",
        "%%bash\ntouch ran",
    ]
    cells += [f"%%time\n{first}", f"exam ={second}\ndisplay(m + n)\nreturns[300]"]
    code = [{"cell_type": "code", "source": cell.splitlines(keepends=True)} for cell in cells]
    text = json.dumps({"cells": [{"cell_type": "markdown", "source": "# Week 3"}, *code]})
    session = start(text, name="week 3.ipynb")
    assert "week 3.ipynb, cell 3:14" in flat(session.step())
    assert all(line in session.notices[0] for line in ("!touch ran", "%pip install x", "%%bash"))
    with pytest.raises(Error, match=r"(?s)cell 4.*returns\[300\].*IndexError"):
        session.train()
    assert capsys.readouterr().out.endswith("\n5\n") and not Path("ran").exists()


def test_a_script_that_moves_on_to_another_env(start):
    demo = (
        "import gymnasium as gym\ndemo = gym.make('Pendulum-v1')\ndemo.reset()\nfor _ in range(450): demo.step([0.5])"
    )
    session = start(demo + LAKE)
    assert session.task.title == "Pendulum-v1" and session.step()[0].action.tolist() == [0.5]
    session.train(455)
    look_at_everything(session)
    session.train()
    assert session.task.title == "FrozenLake-v1" and session.returns.tolist() == session.variables["returns"]


def test_an_exception_leaves_its_traceback_and_variables(start):
    session = start(DQN, ("        optimizer.step()", "        optimizer.step(), 1 / (turn - 5)"))
    with pytest.raises(Error, match=r'(?s)train.py", line 20, in main.*ZeroDivisionError') as caught:
        session.train()
    assert "rlterm/" not in str(caught.value) and session.variables["turn"] == 5 and session.steps == 12
    early = start("size = 3\nimport no_such_module")
    assert "ModuleNotFoundError" in early.failure and early.variables["size"] == 3


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("class Env:\n    def step(self, a): pass\nEnv().step(0)", "no env step that rlterm can follow"),
        ("raise SystemExit(3)", "ended with status 3"),
        ("for x in", "(?s)not valid Python.*line 1"),
        (
            "import gymnasium as gym, threading\nenv = gym.make('CartPole-v1')\nenv.reset()\n"
            "worker = threading.Thread(target=env.step, args=[0])\nworker.start(), worker.join()",
            "other threads",
        ),
    ],
)
def test_what_cannot_be_followed_is_said(start, text, told):
    with pytest.raises(Error, match=told):
        start(text)


def test_a_script_stuck_between_steps_can_be_interrupted_and_carried_on(start):
    session = start(LAKE, ("    epsilon *=", "    while gamma: pass\n    epsilon *="))
    threading.Timer(0.5, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        session.train()
    assert "while gamma: pass" in session.agent.where()
    session.tune(gamma=0)
    session.train()
    assert len(session.returns) == 300


@pytest.mark.parametrize(
    ("text", "edit", "problem"),
    [
        (LAKE, None, ""),
        (DQN, None, ""),
        (LAKE, ("np.zeros((6, 4)), 0.9, 1.0", "np.ones((6, 4)), 0.9, 0.1"), ""),
        (LAKE, ("0.9, 1.0", "0.9, 0.0"), "No reward seen"),
        (LAKE, ("done = terminated or truncated", "done = truncated"), "steps on after"),
        (LAKE, ("        state = after\n", ""), "never advanced"),
        (LAKE, ("epsilon *= 0.99", "epsilon * 0.99"), "Exploration never falls"),
        (LAKE, ("table[state, action] += 0.5", "update = 0.5"), "never change"),
        (LAKE, ("+= 0.5 * (", "+= np.nan * ("), "non-finite"),
        (DQN, ("        optimizer.step()\n", ""), "weights never change"),
        (DQN, ("if turn % 20 == 0: target.load_state_dict(online.state_dict())", ""), "never synced"),
        (DQN, ("SGD(online.parameters()", "SGD(copy.deepcopy(online).parameters()"), "weights never change"),
        (DQN, ("parameters(), 0.01", "parameters(), 1e4"), "non-finite"),
        (DQN, ("seen, totals = after,", "_, totals = after,"), "never advanced"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_the_doctor_finds_each_mistake_and_none_in_a_healthy_script(start, text, edit, problem):
    session = start(text, *filter(None, [edit]))
    while not session.train(150).ending:
        assert problem or not session.doctor()
    found = [each.problem for each in session.doctor()]
    assert len(found) == bool(problem) and problem in "".join(found), found


def test_a_saved_script_opens_without_its_code_and_is_compared(start):
    Path("room.py").write_text(OWN_ENV)
    for text, name in [(LAKE, "lake"), (DQN, "dqn"), (OBJECTS, "objects")]:
        live = start(text)
        live.train()
        live.save(name), live.close()
        Path("train.py").write_text("raise SystemExit('it was run')")
        saved = Session.open(name)
        assert saved.steps == live.steps and np.array_equal(saved.returns, live.returns)
        assert str(saved.show("curves")) == str(live.show("curves")) and str(saved.why()) == str(live.why())
        if name == "dqn":
            assert all(saved.net.state_dict()[key].equal(each) for key, each in live.net.state_dict().items())
        else:
            assert np.array_equal(saved.v, live.v) and saved.v.any()
        look_at_everything(saved)
        for refused, told in [
            (saved.train, "cannot resume"),
            (live.back, "cannot go back"),
            (live.fork, "cannot fork"),
        ]:
            with pytest.raises(Error, match=f"a script {told}.*run train.py"):
                refused()
    built_in = Session("frozenlake", "q-learning", env_args={"desc": ["SF", "HF", "FG"], "is_slippery": False})
    built_in.train(2000)
    assert "The policies disagree in" in flat(built_in.compare("lake"))
    assert "train.py" in str(Session.open("dqn").compare("dqn"))
    assert Session.open("lake").export("q.csv", "q").read_text().count("\n") == 7
    assert Session.open("dqn").export("weights.safetensors").stat().st_size


def test_a_script_waits_in_its_host_trains_on_detached_and_has_its_variables_at_the_prompt():
    Path("my train.py").write_text(f"import sys\nprint(sys.argv[1:])\n{LAKE}")
    lines = (
        "break episode == 7\ntrain\nwait\nprint('at', episode, q is table, env.spec.id)\nunbreak\nstep(1)\nplot epsilon"
    )
    told = rlterm("run", "--session", "mine", "my train.py", "--lr=1,", "a b", script=lines).stdout
    assert "['--lr=1,', 'a b']" in told and "at 7 True FrozenLake-v1" in told and "─ epsilon ─" in told
    assert rlterm_json("ls")[0]["status"] == "idle"
    assert "at 7" in repl("print('at', episode)\ntrain", "mine")
    eventually(lambda: rlterm_json("ls")[0]["status"] == "saved")
    told = repl("show output\nprint(len(session.returns))\nstep", "mine", status=1)
    assert "result 1" in told and "300" in told and "cannot resume" in told


CLIFF = """
import gymnasium as gym, numpy as np
env, rng, Q = gym.make("CliffWalking-v1", max_episode_steps=100), np.random.default_rng(0), np.zeros((48, 4))
def options(s):
    return np.flatnonzero([s > 11, s % 12 < 11, s < 36, s % 12 > 0]) if MASKS else np.arange(4)
def best(s):
    return options(s)[(SIGN * Q[s, options(s)]).argmax()]
for episode in range(250):
    s, done = env.reset()[0], False
    while not done:
        a = rng.choice(options(s)) if rng.random() < 0.1 else best(s)
        after, reward, end, cut, _ = env.step(a)
        Q[s, a] = SIGN * reward + (0 if end else Q[after, best(after)])
        s, done = after, end or cut
"""


@pytest.mark.parametrize(
    ("masks", "sign", "label"), [(False, 1, "greedy"), (True, 1, "has updated"), (False, -1, "lowest")]
)
def test_a_table_is_played_as_the_script_reads_it(masks, sign, label):
    Path("cliff.py").write_text(f"MASKS, SIGN = {masks}, {sign}{CLIFF}")
    script = Script("cliff.py")
    script.train()
    scores = script.evaluate(1)
    assert scores.mean == -13 and label in scores.policy


def test_a_table_that_learned_under_another_name_is_not_frozen():
    body = textwrap.indent(CLIFF, "    ")
    Path("twice.py").write_text(f"MASKS, SIGN = False, 1\ndef run():{body}    return Q\nQ1 = run()\nQ2 = run()\n")
    script = Script("twice.py")
    script.train()
    assert not script.doctor()
