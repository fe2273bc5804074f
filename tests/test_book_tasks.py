"""The tasks of Sutton and Barto's book, against answers worked out from their definitions."""

import math

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from rlterm import Error
from rlterm.core.figures import Figure
from rlterm.envs import book, exact
from rlterm.envs.book.blackjack import SHAPE
from rlterm.envs.book.grid_map import from_rows, parse_map
from rlterm.envs.registry import make_task

LEFT, DOWN, RIGHT, UP = range(4)
FOUR_BY_THREE = [". . . +1", ". # . -1", "S . . ."]


def task(name, **args):
    return make_task(name, args)


def values(task, policy=None):
    if policy is None:
        return exact.state_values(task.model, task.gamma)[:-1]
    chances = np.broadcast_to(np.asarray(policy, float), task.model.expected_reward.shape).copy()
    return exact.state_values(task.model, task.gamma, chances)[:-1]


def outcomes(task, state, action):
    model, found = task.model, {}
    for p, to, reward in zip(
        *(part[state, action] for part in (model.probability, model.next_state, model.reward)), strict=True
    ):
        found[to, reward] = found.get((to, reward), 0) + p
    return found


@pytest.mark.filterwarnings("ignore:.*alternative render modes")
@pytest.mark.parametrize("name", book.SHORT_NAMES)
def test_each_is_a_gymnasium_env_that_is_drawn_and_reopens_from_its_args(name):
    made = task(name)
    check_env(gym.make(made.spec.id).unwrapped, skip_render_check=True)
    world = made.world(0)
    assert isinstance(made.scene(world.observation), Figure)
    assert world.observation[0] in made.possible_states
    assert len({made.describe(state) for state in range(made.states)}) == made.states
    again = make_task(name, made.args)
    assert (again.args, again.gamma, again.limit) == (made.args, made.gamma, made.limit)
    assert all(map(np.array_equal, again.model, made.model))


def test_a_fixed_task_lists_its_transitions_as_gymnasium_does():
    gambler = task("gambler").make().unwrapped
    assert gambler.P[60][40] == [(0.4, 100, 1, True), (0.6, 20, 0, False)]
    assert gambler.initial_state_distrib == pytest.approx([0, *[1 / 99] * 99, 0])
    assert not hasattr(task("maze", change="blocking").make().unwrapped, "P")


def test_the_books_grids():
    assert values(task("gridworld"), 0.25)[:5] == pytest.approx([3.31, 8.79, 4.43, 5.32, 1.49], abs=0.005)
    assert values(task("gridworld"))[:5] == pytest.approx([21.98, 24.42, 21.98, 19.42, 17.48], abs=0.005)
    assert values(task("small-gridworld"), 0.25)[:8] == pytest.approx([0, -14, -20, -22, -14, -18, -20, -20])
    assert [task("windy").path, task("windy", kings_moves=True).path, task("maze").path] == [15, 7, 14]


def test_a_noisy_map_with_numbered_exits(tmp_path):
    file = tmp_path / "grid.txt"
    file.write_text("\n".join(FOUR_BY_THREE))
    grid = task("gridworld", map=str(file), step_reward=-0.04, noise=0.2)
    assert grid.model.at_start(exact.state_values(grid.model, 1.0)) == pytest.approx(0.7453, abs=5e-5)
    assert grid.args["desc"] == FOUR_BY_THREE and "map" not in grid.args and not grid.args["jumps"]


def test_moves():
    cliff = task("gridworld", desc="S.G,SCH", step_reward=-1, bump_reward=-2)
    assert outcomes(cliff, 1, DOWN) == {(0, -100): 0.5, (3, -100): 0.5}
    assert outcomes(cliff, 1, UP) == {(1, -2): 1}
    assert outcomes(cliff, 1, RIGHT) == {(2, 1): 1}
    king = task("gridworld", desc="..G,.S.,...", kings_moves=True, noise=0.5)
    assert outcomes(king, 4, king.actions.parse("↗")) == {(2, 1): 0.5, (0, 0): 0.25, (8, 0): 0.25}
    windy = task("windy")
    assert outcomes(windy, 38, LEFT) == {(27, -1): 1}  # blown past the goal
    assert outcomes(windy, 63, DOWN) == {(63, -1): 1}
    assert outcomes(task("windy", gusts=True), 38, LEFT) == pytest.approx({(s, -1): 1 / 3 for s in (37, 27, 17)})
    assert outcomes(task("gridworld", desc="G.,.#,..,.S", wind="0,3"), 7, RIGHT) == {(5, 0): 1}  # a wall stops the wind


@pytest.mark.parametrize(
    "text",
    [
        "...+1\n.#.-1\nS...",
        "\ufeff. . . 1\r\n. # . −1\r\ns . . .\r\n\r\n",
        "_,_,_,1.0,\n_,#,_,-1.0,\nS,f,F,_,\n,,,,",
        "sep=;\n;.;.;.;1,0\n;.;#;.;-1,0\n;S;.;.;.",
        "  .\t.\t.\t+1\n  .\t#\t.\t-1\n  S\t.\t.\t.",
        "# Russell and Norvig's 4x3\n. . . +1  # the prize\n. # . -1\nS . . .",
        "grid = [['.', '.', '.', 1],\n ['.', '#', '.', -1],\n ['S', '.', '.', '.']]",
        'rows = ["...+1", ".#.-1", "S..."]',
        '".",".",".","+1"\n".","#",".","-1"\n"S",".",".","."',
        "```text\n.,.,.,1\n.,#,.,(1)\nS,.,.,.\n```",
        "| . | . | . | +1 |\n| . | # | . | -1 |\n| S | . | . | . |",
    ],
)
def test_maps_as_people_type_them(text):
    assert parse_map(text.splitlines()).rows() == FOUR_BY_THREE


def test_walls_are_not_comments():
    rows = ["#####", "#S.G#", "#fff#", "# . . . #", "#####"]
    assert from_rows(rows).rows() == ["#####", "#S.G#", "#...#", "#...#", "#####"]


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ({"desc": "S..,.G,..."}, "line 2 has 2 cells where the others have 3"),
        ({"desc": "S..,#X.,..G"}, "line 2, column 2 has 'X'. The cells allowed"),
        ({"desc": ["S,,G"]}, "line 1, column 2 is empty"),
        ({"desc": ["S,.,", ",.,G"]}, "line 2, column 1 is empty"),
        ({"desc": ["S 1e99"]}, "the exit on line 1"),
        ({"desc": ["S;1.500"]}, "thousands or decimals"),
        ({"desc": ["S\t1,500"]}, "thousands or decimals"),
        ({"desc": "#####,#S G#,#####"}, "not a space"),
        ({"desc": "..G"}, "no S"),
        ({"desc": "S.H"}, "no G"),
        ({"desc": "S#G"}, "no path"),
        ({"desc": "S" + "." * 3000}, "at most 2048"),
        ({"desc": "SG", "map": "x"}, "Use one"),
        ({"wind": (1, 2)}, "2 strengths, and the map 5 columns"),
        ({"gusts": True}, "Give env.wind"),
        ({"jumps": "1:2"}, "from:to:reward"),
        ({"jumps": "1:25:3"}, "0 to 24"),
        ({"change_at": 5}, "needs a change"),
        ({"desc": "S.G", "later_desc": ".SG"}, "same starts"),
        ({"nois": 0.1}, "Did you mean noise"),
    ],
)
def test_bad_gridworlds_are_refused_with_the_cause(args, cause):
    with pytest.raises(Error, match=cause):
        make_task("gridworld", args)


def test_editing_a_cell_keeps_the_rest():
    windy = task("windy", step_reward=-2)
    edited = windy.edited((3, 1), "-0.5").edited((0, 0), "#")
    assert outcomes(edited, 30, RIGHT) == {(31, -0.5): 1} and outcomes(edited, 10, UP) == {(10, -2): 1}
    assert outcomes(edited, 38, LEFT) == outcomes(windy, 38, LEFT)
    assert edited.edited((3, 1), ".").edited((0, 0), "_").args == windy.args
    with pytest.raises(Error, match="no S"):
        windy.edited((3, 0), ".")


def test_a_maze_changes_at_its_step_and_lets_the_agent_out_of_a_new_wall():
    maze = task("maze", change="blocking", change_at=7)
    world = maze.world(0)
    assert maze.model is None and maze.current(world).path == 10
    for action in [RIGHT] * 5 + [UP] * 2:
        world.step(action)
    assert world.observation[0] == 35 and maze.current(world).path == 16
    assert [world.step(action)[1] or world.observation[0] for action in (DOWN, UP)] == [44, 44]
    shortcut = task("maze", change="shortcut", change_at=0)
    assert shortcut.current(shortcut.world(0)).path == 10


def test_a_bandit_pays_around_its_arms_in_the_world_and_in_the_env():
    bandit = task("bandit", problem=3)
    world, env = bandit.world(1), bandit.make()
    arms = bandit.arm_values(world)
    assert not np.array_equal(arms, task("bandit").arm_values(task("bandit").world(1)))
    env.reset(seed=0)
    for pull in (lambda: world.step(arms.argmax())[0], lambda: env.unwrapped.step(arms.argmax())[1]):
        rewards = np.array([pull() for _ in range(2000)])
        assert (rewards.mean(), rewards.std()) == pytest.approx((arms.max(), 1), abs=0.09)


def test_a_drifting_bandit_is_evaluated_on_the_arms_it_has_now():
    bandit = task("bandit", arms=500, spread=0, drift=0.01, noise=0)
    world = bandit.world(0)
    for _ in range(100):
        world.step(0)
        world.reset()
    arms, env = bandit.arm_values(world), bandit.current(world).make()
    assert arms.std() == pytest.approx(0.1, rel=0.15)
    env.reset()
    assert [env.step(arm)[1] for arm in range(3)] == arms[:3].tolist()


def test_the_gambler():
    gambler = task("gambler")
    assert values(gambler)[[1, 25, 50, 75, 99]] == pytest.approx([0.0020656, 0.16, 0.4, 0.64, 0.9643330], abs=1e-7)
    assert gambler.allowed.sum(axis=1)[[1, 30, 50, 98]].tolist() == [1, 30, 50, 2]


def test_car_rentals_customers_follow_its_model():
    rental = task("car-rental", capacity=4, max_move=2)
    state, action = 3 * 5 + 1, rental.actions.parse(2)
    world, rewards, reached = rental.world(0, np.array([state])), [], []
    for _ in range(4000):
        rewards.append(world.step(action)[0])
        reached.append(world.observation[0])
        world.reset()
    assert np.mean(rewards) == pytest.approx(rental.model.expected_reward[state, action], abs=0.5)
    assert np.bincount(reached, minlength=25) / 4000 == pytest.approx(
        rental.model.probability[state, action], abs=0.025
    )
    assert rental.allowed[state].tolist() == [False, True, True, True, True]


def test_random_walks():
    assert values(task("random-walk"), 0.5)[1:-1] == pytest.approx(np.arange(1, 6) / 6)
    assert values(task("random-walk", states=19), 0.5)[1:-1] == pytest.approx(np.arange(-9, 10) / 10, abs=1e-9)
    long = task("random-walk", states=1000)
    assert long.model.starts.tolist() == [500] and outcomes(long, 950, 1)[1001, 1] == pytest.approx(0.5)


def test_max_bias_pays_noisily_from_b_alone():
    world, rewards = task("max-bias").world(0), []
    for _ in range(4000):
        rewards.append([world.step(0)[0], world.step(7)[0]])
        world.reset()
    assert np.mean(rewards, axis=0) == pytest.approx([0, -0.1], abs=0.06)
    assert np.std(rewards, axis=0) == pytest.approx([0, 1], abs=0.05)


def test_the_short_corridor_is_best_at_two_less_root_two():
    right = 2 - math.sqrt(2)
    assert values(task("short-corridor"), [1 - right, right])[0] == pytest.approx(-11.656854)


@pytest.mark.parametrize("rules", [{}, {"sab": False}, {"sab": False, "natural": True}])
def test_blackjacks_twin_plays_each_deal_as_gymnasium_does(rules, monkeypatch):
    """Gymnasium is dealt the very cards that the twin draws."""
    from gymnasium.envs.toy_text import blackjack

    twenty_one = task("blackjack", **rules)
    world, env, deck = twenty_one.world(0), twenty_one.make().unwrapped, []
    monkeypatch.setattr(blackjack, "draw_card", lambda _: deck.pop(0))
    naturals = set()
    for hand in range(1500):
        peek = world.rng._replace(word=world.rng.word.copy())
        deck[:] = [min(1 + peek.below(13), 10) for _ in range(24)]
        world.reset()
        env.player, env.dealer = [deck.pop(0), deck.pop(0)], [deck.pop(0)]
        over = False
        while not over:
            assert np.unravel_index(world.observation[0], SHAPE) == env._get_obs()
            hit = env._get_obs()[0] < 14 + hand % 9
            if not hit:
                env.dealer.append(deck.pop(0))
            reward, over, _ = world.step(int(hit))
            assert (reward, over) == env.step(int(hit))[1:3]
        if sorted(env.player) == [1, 10]:
            naturals.add(reward)
    assert naturals == {0, 1.5 if rules.get("natural") else 1}


def test_blackjack_can_start_in_any_possible_state():
    twenty_one = task("blackjack")
    assert len(twenty_one.possible_states) == 280
    world, seen = twenty_one.world(0, twenty_one.possible_states), set()
    for _ in range(4000):
        seen.add(world.observation[0])
        world.reset()
    assert seen == set(twenty_one.possible_states)
    with pytest.raises(Error, match="can be in"):
        twenty_one.world(0, np.array([0]))
