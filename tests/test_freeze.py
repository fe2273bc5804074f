"""Saving the state of users' objects, and loading their files."""

import io
import random
import textwrap
from pathlib import Path

import numpy as np
import pytest

from rlterm.core import usercode
from rlterm.core.errors import DamagedError, Error
from rlterm.core.freeze import Memory, from_bytes, sets, to_bytes
from tests.support import assert_same

HEADER = """
import collections, copy, dataclasses, enum, functools, logging, random
from collections import defaultdict, deque, namedtuple
import gymnasium as gym, numpy as np
"""
TORCH = "import torch\nfrom torch import nn\n"


def write(setup, step, top=""):
    body = f"def __init__(self):\n    {setup}\ndef step(self):\n    {step}\n"
    Path("thing.py").write_text(f"{HEADER}{top}\nclass Thing:\n    shared = []\n{textwrap.indent(body, '    ')}")


class Run:
    def __init__(self, seed=0, cls=None):
        self.cls = cls or usercode.load("thing.py:Thing")[0]
        self.memory = Memory(self.cls, seed)
        with self.memory.running():
            self.thing = self.cls()
        self.memory.hold(self.thing)

    def steps(self, count):
        with self.memory.running():
            return [repr(self.thing.step()) for _ in range(count)]


def through_a_file(state):
    assert all(array.dtype.kind in "biuf" for array in state.values())
    np.savez(file := io.BytesIO(), allow_pickle=False, **state)
    return dict(np.load(io.BytesIO(file.getvalue())))


# fmt: off
THINGS = {
    "spare normal": ("pass", "return np.random.normal(), random.gauss(0, 1)"),
    "own generators": ("self.a, self.b, self.c = np.random.default_rng(), np.random.RandomState(), random.Random(); self.draw = self.a.random", "return self.draw(), self.b.normal(), self.c.random()"),
    "space": ("self.space = gym.spaces.Dict(a=gym.spaces.Discrete(99), b=gym.spaces.Box(0, 1))", "return self.space.sample(), SPACE.sample()", "SPACE = gym.spaces.Discrete(99)"),
    "module variables": ("pass", "global count, late; count += 1; late = count; seen.append(count); return late, sum(seen)", "count = 0\nseen = []\nunused = open(__file__); unused.close()"),
    "class variables": ("Thing.n = 0", "Thing.n += 1; self.shared.append(self.n); return sum(self.shared)"),
    "closures": ("self.tick = counter()", "return self.tick(), remember()", "def counter():\n    n = 0\n    def tick():\n        nonlocal n\n        n += 1\n        return n\n    return tick\ndef remember(seen=[]):\n    seen.append(1)\n    return len(seen)"),
    "nested defaults": ("self.q = defaultdict(lambda: defaultdict(lambda: 0.5))", "self.q[random.randrange(9), 'a'][random.randrange(9)] += 1; return [dict(row) for row in self.q.values()]"),
    "shared references": ("self.a = np.zeros((3, 4), order='F'); self.row = self.a[1]; self.b = [self.a, self]; self.c = self.b", "self.row += 1; self.c.append(1); return self.b[0].sum(), len(self.b[1].b)"),
    "replay": ("self.T, self.buffer, self.s = namedtuple('T', 's a r s2 done'), deque(maxlen=12), np.zeros(3, 'f')", "s = self.s + 1; self.buffer.append(self.T(self.s, np.int64(2), random.random(), s if s[0] % 3 else None, True)); self.s = s; return random.choice(self.buffer)"),
    "object arrays": ("self.data = np.zeros(5, object)", "self.data[random.randrange(5)] = (np.ones(2), 2**70, b'x', 1j); return self.data"),
    "other arrays": ("self.text, self.rows = np.array(['ab', 'c']), np.zeros(2, [('a', 'f4'), ('b', 'i2')]); self.none = np.zeros((0, 2))", "self.rows['a'] += 1; self.text[0] = str(random.random())[2:4]; return self.text, self.rows, self.none"),
    "sets": ("self.seen, self.words = set(), {'a'}", "self.seen ^= {(random.randrange(6), random.randrange(4)) for _ in range(5)}; self.words.add(str(len(self.seen))); return list(self.seen), sorted(self.words)"),
    "classes": ("self.nodes, self.log, self.f = {}, logging.getLogger('x'), functools.partial(max, 1)", "self.nodes[Key(random.randrange(5))] = random.choice(list(Mode)); return self.nodes, self.f(2)", "@dataclasses.dataclass(frozen=True, slots=True)\nclass Key:\n    n: int\nclass Mode(enum.IntEnum):\n    A = 1\n    B = 2"),
    "other module": ("self.parts = []", "self.parts.append(helper.Part()); return [part.n for part in self.parts], helper.made", "import helper"),
    "torch": (
        "self.net = nn.Sequential(nn.Linear(3, 8), nn.BatchNorm1d(8), nn.Dropout(), nn.Linear(8, 1)); self.opt = torch.optim.Adam(self.net.parameters()); self.decay = torch.optim.lr_scheduler.StepLR(self.opt, 3); self.live = self.net.state_dict(); self.half = torch.zeros(2, dtype=torch.bfloat16); self.device = torch.device('cpu')",
        "self.loss = self.net(torch.randn(4, 3)).square().mean(); self.loss.backward(); self.opt.step(); self.decay.step(); self.target = copy.deepcopy(self.net); self.half += 1; return self.loss.item(), self.live['0.weight'].sum().item(), self.half",
        TORCH,
    ),
    "tensor of an array": ("self.a = np.zeros((3, 2)); self.row = torch.from_numpy(self.a[0])", "self.t = torch.from_numpy(self.a) if random.random() < 0.3 else getattr(self, 't', torch.zeros(3, 2)); self.a += 1; self.row += 1; return self.t.tolist(), self.a", TORCH),
    "array of a tensor": ("self.column = (t := torch.zeros(3, 2))[:, 1].numpy(); self.t, self.whole = t, t.numpy(); self.row = self.whole[1]", "self.t += 1; self.row += 1; return self.column.tolist(), self.whole.tolist(), self.t.tolist()", TORCH),
    "linked later": ("self.a, self.t, self.n = np.zeros(4), torch.ones(2, dtype=float), 0", "self.n += 1; self.t = torch.from_numpy(self.a[2:]) if self.n == 20 else self.t; self.a += 1; return self.t.tolist(), self.a", TORCH),
    "linked replay": ("self.buffer = deque(maxlen=4)", "s = np.zeros(2); self.buffer.append((s, torch.from_numpy(s), torch.rand(2).numpy())); self.buffer[0][0][:] += 1; self.buffer[-1][1][:] += 2; return self.buffer", TORCH),
    "borrowed": ("pass", "self.a = np.frombuffer(random.randbytes(4), np.uint8); return self.a"),
    "windows": ("self.a = np.zeros(5); self.windows = np.lib.stride_tricks.sliding_window_view(self.a, 2)", "self.a += np.random.rand(5); return self.windows.tolist()"),
}
# fmt: on


@pytest.mark.parametrize("name", THINGS)
def test_a_restored_object_has_the_same_future(name):
    Path("helper.py").write_text(
        "made = 0\nclass Part:\n    def __init__(self):\n        global made\n        self.n = made = made + 1\n"
    )
    write(*THINGS[name])
    run = Run()
    start, past = run.memory.state(), run.steps(15)
    saved = through_a_file(run.memory.state())
    future, end = run.steps(15), run.memory.state()
    for other in (run, Run(1, run.cls), Run(2)):
        other.memory.restore(saved)
        assert_same(other.memory.state(), saved)
        assert [other.steps(1)[0] for _ in range(15)] == future
        assert_same(other.memory.state(), end)
    run.memory.restore(start)
    assert run.steps(15) == past


def test_copies_of_one_class_do_not_share_its_variables():
    write(*THINGS["module variables"])
    first = Run()
    second = Run(cls=first.cls)
    assert first.steps(2) + first.steps(0) == second.steps(2) and first.steps(1) == second.steps(1) == ["(3, 6)"]


def test_restoring_refills_the_live_table_and_leaves_the_callers_generators():
    write("self.q = np.zeros(3)", "self.q += np.random.normal()")
    run = Run()
    np.random.seed(0), np.random.normal()
    q, saved = run.thing.q, run.memory.state()
    run.steps(1)
    run.memory.restore(saved)
    assert q is run.thing.q and not q.any() and np.random.normal() == np.random.RandomState(0).normal(size=2)[1]


def test_restoring_refills_a_live_table_that_a_tensor_shares():
    write("self.q = np.zeros(3); self.t = torch.from_numpy(self.q)", "self.t += 1", TORCH)
    run = Run()
    q, saved = run.thing.q, run.memory.state()
    for state in (saved, {name: array for name, array in saved.items() if name != "links"}):  # as in older files
        run.memory.restore(state)
        run.steps(2)
        assert q is run.thing.q and q.tolist() == [2, 2, 2]


def test_a_constant_edited_in_the_source_counts():
    write("pass", "return RATE", "RATE = 0.1")
    saved = Run().memory.state()
    write("pass", "return RATE", "RATE = 0.25")
    (run := Run()).memory.restore(saved)
    assert run.steps(1) == ["0.25"]


def test_a_buffer_of_transitions_is_saved_as_arrays():
    write("self.buffer = deque((np.full(4, i, 'f'), i, 0.5, False) for i in range(5000))", "pass")
    state = Run().memory.state()
    assert state["objects"].size < 1000 and any(array.shape == (5000, 4) for array in state.values())


def test_what_cannot_be_saved_is_named():
    write("self.parts = Part()", "pass", "class Part:\n    def __init__(self): self.numbers = (i for i in range(3))")
    assert Run().memory.obstacle() == "self.parts.numbers holds a generator, which cannot be saved"


def test_a_lenient_state_leaves_alone_what_it_cannot_save():
    write("self.parts, self.n = [[], iter([])], [0]", "self.n[0] += 1; self.parts.append(1)")
    run = Run()
    saved, _ = run.memory.state(lenient=run.cls), run.steps(2)
    run.memory.restore(saved)
    assert (run.thing.n, len(run.thing.parts)) == ([0], 4) and "parts holds a list_iterator" in run.memory.left_out[0]


@pytest.mark.parametrize("name", ["subprocess:Popen", "os:system", "torch.nn.modules.module:OrderedDict"])
def test_a_state_can_name_only_what_the_code_holds(name):
    write("self.f = np.tanh", "pass")
    run = Run()
    state = run.memory.state()
    nodes = from_bytes(state["objects"])
    nodes["self"]["attributes"]["f"]["names"] = [name]
    with pytest.raises(DamagedError, match="do not fit the code"):
        run.memory.restore(state | {"objects": to_bytes(nodes)})


def test_a_set_is_rebuilt_slot_for_slot():
    rng, members = random.Random(0), set()
    for _ in range(300):
        twin = set()
        sets.arrange(twin, list(members), sets.layout(members))
        added, removed = [rng.randrange(3000) for _ in range(4)], rng.randrange(3000)
        for each in (members, twin):
            each.discard(removed), each.update(added), each.remove(added[0])
        assert list(twin) == list(members) and all(member in twin for member in members)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("file", ["main.py", "helper.py"])
def test_another_encoding_is_named(encoding, file):
    Path("main.py").write_text("import helper\n")
    Path(file).write_text("\n\nname = 'café'\n", encoding)
    with pytest.raises(Error, match=f"{file} is in another encoding"):
        usercode.load("main.py:name")


def test_functions_load_and_edits_to_imported_files_count():
    Path("parts").mkdir()
    Path("parts/__init__.py").write_text("from .size import SIZE\n")
    Path("lazy.py").write_text("")
    Path("main.py").write_text(
        "import numpy, parts\ndef make():\n    import lazy\n    return parts.SIZE\n", "utf-8-sig"
    )
    for size in (1, 2):
        Path("parts/size.py").write_text(f"SIZE = {size}\n")
        assert usercode.load("main.py", "function", callable)[0]() == size
    assert [file.name for file in usercode.imported_files(Path("main.py").resolve())] == [
        "lazy.py",
        "__init__.py",
        "size.py",
    ]


@pytest.mark.parametrize("depth", [45, 5000])
def test_a_chain_of_objects_is_saved_or_said_to_be_too_long(depth):
    chain = f"self.root = functools.reduce(lambda below, _: Node(below), range({depth}), None)"
    write(chain, "pass", "class Node:\n    def __init__(self, below): self.children = {0: [below]}")
    memory = Run().memory
    memory.restore(state := memory.state(lenient=object))
    assert_same(memory.state(lenient=object), state)
    assert ("chain of more than" in memory.obstacle()) == (depth > 50)
