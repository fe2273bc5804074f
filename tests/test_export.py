import csv
import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from rich.console import Console
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from rlterm import Error, Session
from tests.support import assert_same, example


@pytest.fixture(scope="module")
def lake():
    session = Session("frozenlake", "q-learning")
    session.train()
    return session


def rows(path):
    return list(csv.reader(path.read_text().splitlines()))


def test_tables_and_curves_keep_every_digit(lake):
    header, *table = rows(lake.export("q.csv", "q"))
    assert header == ["state", "left", "down", "right", "up"]
    assert np.array_equal(np.array(table, float)[:, 1:], lake.q)
    header, *curves = rows(lake.export("curves.csv"))
    assert header[:2] == ["step", "return"] and int(curves[-1][0]) == lake.steps
    data = json.loads(lake.export("run.json").read_text())
    assert data["q"] == lake.q.tolist() and data["settings"]["gamma"] == 0.99
    assert np.array_equal(np.load(lake.export("run.npz"))["q"], lake.q)


def test_pictures(lake):
    assert Image.open(lake.export("lake.gif")).n_frames > 3
    for env in ("cartpole", "taxi"):
        assert Image.open(Session(env, "semi-gradient-td").export(f"{env}.gif")).width > 100
    assert "Q(s,a)" in "".join(ElementTree.parse(lake.export("screen.svg")).getroot().itertext())


def test_tensorboard(lake):
    log = EventAccumulator(str(lake.export("run.tensorboard")), {"scalars": 0}).Reload()
    assert [event.value for event in log.Scalars("return")] == pytest.approx(
        lake.agent.recording.curve("return").values
    )


def test_weights_load_into_a_plain_module():
    import torch

    session = Session("cartpole", "dqn", hidden="16", dueling=False, layer_norm=False, normalize=False, value_scale=1)
    session.train(steps=2000)
    weights = load_file(session.export("net.safetensors"))
    plain = torch.nn.Sequential(torch.nn.Linear(4, 16), torch.nn.ReLU(), torch.nn.Linear(16, 2))
    plain.load_state_dict(
        dict(zip(plain.state_dict(), (weights[name] for name in session.net.state_dict()), strict=True))
    )
    policy, observation = session.policy(), np.float32([0.1, 0.2, 0.01, -0.1])
    policy(observation)
    assert plain(torch.from_numpy(observation)).detach().numpy() == pytest.approx(policy.values, abs=1e-5)


def test_a_small_session_leaves_out_replay():
    session = Session("cartpole", "dqn")
    session.train(steps=8000)
    small = session.export("small.rlterm")
    assert small.stat().st_size < session.save("./whole.rlterm").stat().st_size * 0.6
    assert Session.open(small).evaluate(3).returns == session.evaluate(3).returns


def test_nothing_is_overwritten_and_the_run_is_untouched(lake):
    Path("notes.csv").write_text("mine")
    before = lake.state()
    with pytest.raises(Error, match="exists"):
        lake.export("notes.csv")
    with pytest.raises(Error, match=r"Did you mean \.json"):
        lake.export("notes.jsn")
    with pytest.raises(Error, match="could not write"):
        lake.export("no/such/folder.csv")
    lake.export("walk.gif")
    assert Path("notes.csv").read_text() == "mine"
    assert_same(lake.state(), before)


def test_users_text_stays_text():
    text = "=cmd|<b>[red]x[/]&"
    session = Session("frozenlake", example("my_agent.py", ("epsilon=0.3", "epsilon=0.3, note='a'")), note=text[1:15])
    session.task.actions = (text, "b", "c", "d")
    assert rows(session.export("q.csv", "q"))[0][1] == f"'{text}"
    assert text[1:15] in "".join(ElementTree.parse(session.export("s.svg", "settings")).getroot().itertext())
    html = session.show("settings")._repr_mimebundle_(None, None)["text/html"]
    assert "&lt;b&gt;[red]x" in html
    console = Console(record=True, width=100)
    console.print(session.show("settings"))
    assert text[1:15] in console.export_text()
