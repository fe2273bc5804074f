"""Monte Carlo tree search over histories (Silver and Veness, 2010), for any belief and any way to value a leaf.

A belief has `draw_particle(scenario)`, and `simulate(action)`, which moves that particle and returns an observation,
a reward and whether the episode ended. An evaluator has `evaluate_leaf(belief, priors, moves_left)`, which fills in
a node's priors and returns its value.
"""

from typing import Any

from rlterm.agents.search.tree import ROOT, UNTRIED, Tree, TreePolicy
from rlterm.core.compiled import kernel
from rlterm.core.tape import GREEDY, Tape

# What a simulation writes of its choice at the root, and of its course.
COLUMNS = ("simulation", "tried", "tries", "prior", "c", "bonus", "rival", "rival_score", "depth", "simulated_return")
SIMULATION, TRIED, TRIES, PRIOR, C, BONUS, RIVAL, RIVAL_SCORE, DEPTH, SIMULATED_RETURN = range(len(COLUMNS))


@kernel
def search(count: int, moving: bool, tree: Tree, policy: TreePolicy, belief: Any, evaluator: Any, tape: Tape) -> bool:
    """Run simulations. It is compiled, or run as it stands on an emulator.

    If a real move is to follow, the last step is left open on the tape, and the result is True.
    """
    if tree.size[0] == 0:
        belief.draw_particle(0)
        value = evaluator.evaluate_leaf(belief, tree.priors[tree.add_node(ROOT, 0, 0)], policy.depth)
        tree.q[ROOT, :] = value if policy.puct else 0.0

    for left in range(count - 1, -1, -1):
        # The nth try of each action meets the same particle and the same random numbers, so that they compare fairly.
        a = first = tree.select_action(ROOT, policy, -1)[0]
        belief.draw_particle(int(tree.tries[ROOT, a]))

        # Selection: walk down for as long as the history is well known.
        h, depth = ROOT, 0
        while True:
            o, r, ended = belief.simulate(a)
            tree.path[depth, 0], tree.path[depth, 1], tree.rewards[depth] = h, a, r
            child, depth = tree.find_child(h, a, o), depth + 1
            if ended or child == ROOT or depth == policy.depth or tree.visits[child] < policy.patience:
                break
            h, a = child, tree.select_action(child, policy, -1)[0]

        # Expansion and evaluation: add the history reached if it is new, and estimate its value.
        value = 0.0
        if not ended:
            leaf = child or tree.add_node(h, a, o)
            value = evaluator.evaluate_leaf(belief, tree.priors[leaf], policy.depth - depth)
            if policy.puct and child == ROOT:  # an untried action is taken to be as good as its node
                tree.q[leaf, :] = value
            tree.visits[leaf] += 1

        # Backup: average the return R into each action on the path.
        _note_selection(tree, policy, first, tape)
        before, R, discount = tree.q[ROOT, first], value, 1.0
        for i in range(depth - 1, -1, -1):
            h, a = tree.path[i, 0], tree.path[i, 1]
            R, discount = tree.rewards[i] + policy.gamma * R, policy.gamma * discount
            tree.visits[h] += 1
            tree.tries[h, a] += 1
            tree.q[h, a] += (R - tree.q[h, a]) / tree.tries[h, a]

        tape.extra[DEPTH], tape.extra[SIMULATED_RETURN] = depth, R
        α, after = 1 / tree.tries[ROOT, first], tree.q[ROOT, first]
        tape.note_update(
            int(tape.now.state), first, before, after, α, R - before, R - discount * value, discount, value
        )
        if moving and not left:
            return True
        if tape.commit():
            break
    return False


@kernel
def _note_selection(tree: Tree, policy: TreePolicy, a: int, tape: Tape) -> None:
    """Begin a step with why its simulation tried this action first."""
    tape.begin()
    now, told = tape.now, tape.extra
    now.action, now.choice, now.reward, told[:] = a, GREEDY, 0, 0
    told[SIMULATION], told[TRIED], told[TRIES] = tree.visits[ROOT] + 1, a, tree.tries[ROOT, a] + 1
    told[RIVAL], rival_score = tree.select_action(ROOT, policy, a)
    bonus = tree.bonus_of(ROOT, a, tree.bonus_scale(ROOT, policy), policy)
    told[BONUS], told[RIVAL_SCORE] = bonus * (bonus < UNTRIED), rival_score if abs(rival_score) < UNTRIED else 0.0
    told[PRIOR], told[C] = tree.priors[ROOT, a], policy.c
