"""How people spell the parts of an agent. Each role has a pattern for its names, in snake case."""

import re
from collections.abc import Mapping
from functools import lru_cache

_STATE = "(s|st|state|o|ob|obs|observ|observation)"
_ACTION = "(a|at|act|action|arm|chosen_arm)"
_COUNT = "(n|num|nb|no|number|number_of|num_of|nr|total)"
_SIZE = "(size|dim|dims|dimension|dimensions|count|n|num|len|space_size|space_dims?|space_n)"
EPSILON = "(eps|epsilon|exploration(_(rate|prob|probability|factor))?|explore_(rate|prob)|exp_rate|e_greedy?)"


def _next(word: str) -> str:
    return f"(next|new|nxt|n|successor)_?{word}|{word}_?(next|new|nxt|prime|dash|tp1|t1|t_1|p|2|1|n|_)"


def _now(word: str) -> str:
    return f"((cur|curr|current|this)_?)?{word}(_?(t|0|idx|index|taken))?"


# What a method may be given.
PARAMETERS = {
    "state": _now(_STATE),
    "action": _now(_ACTION),
    "reward": "(r|rt|rew|rwd|reward)(_?(t|1|tp1))?|next_reward",
    "next_state": _next(_STATE),
    "next_action": _next(_ACTION),
    "earlier_state": f"(prev|previous|old|last)_?{_STATE}|{_STATE}_(prev|old|tm1)",
    "earlier_action": f"(prev|previous|old|last)_?{_ACTION}|{_ACTION}_(prev|old|tm1)",
    "terminated": "(is_)?(terminated|terminal|terminate|termination|term)(_state)?|dw",
    "truncated": "(is_)?(truncated|truncation|trunc|timeout|time_out|timed_out)",
    "done": "(is_|episode_|ep_)?(done|d|end|ended|over|finished)(_flag)?|game_over",
    "log_prob": "(action_|a_|old_)?(log_?probs?|log_?p|log_pi|probs?)",
    "value": "(state_)?(values?|vals?|v)",
    "states": "states|observations",
    "actions": "actions",
    "rewards": "rewards",
    "log_probs": "log_probabilities",
    "episode": "((i|n|cur|current)_)?(episode|ep)(_(number|num|no|idx|index|i|count))?",
    "step": "((global|total|current|time)_?)?(step|steps|frame)(_(idx|count|done))?|t",
    "env": "env|environment",
}

# What a constructor may ask for.
OFFERS = {
    "state_shape": f"({_STATE}|input)((_space)?_shape|_dims)",
    "n_states": f"{_COUNT}_?states?|n_s|ns|states_{_SIZE}|state_(count|n|num)",
    "n_inputs": f"{_COUNT}_?(inputs?|features?)|(inputs?|in|features?)_{_SIZE}|in_features",
    "state_size": f"{_STATE}s?_?{_SIZE}|{_COUNT}_?(obs|observations?)|dim_{_STATE}",
    "n_actions": f"{_COUNT}_?(actions?|acts|arms|outputs?)|k_?arms?|n_a|na|"
    f"({_ACTION}s?|outputs?|out)_?{_SIZE}|dim_{_ACTION}",
    "action_shape": f"{_ACTION}(_space)?_shape",
    "observation_space": f"{_STATE}_space",
    "action_space": f"{_ACTION}_space",
    "states": "states",
    "actions": "((possible|available|valid|all)_)?actions|action_list",
    "max_action": "max_action|action_(max|high|bound|limit|scale)|act_limit",
    "min_action": "min_action|action_(min|low)",
    "env": "env|environment",
    "rng": "rng|np_random",
    "seed": "(random_)?seed",
    "device": "device",
}

METHODS = {
    "act": "act|(choose|select|get|take|pick|sample|next|compute|decide)_?(action|arm)|choose|action|decide|"
    "(get_action_|choose_)?(e|eps|epsilon)_?greedy(_(action|policy))?|policy|sample",
    "greedy": "((get|choose|select|act)_)?(best|greedy|optimal)(_?action)?|(act|action)_greedily|exploit|predict",
    "learn": "learn|update|observe|(update|learn|train)_\\w+|\\w+_(update|learn|learning)|step|train|replay|"
    "experience_replay|optimi[sz]e(_model)?|fit",
    "store": "(store|remember|memori[sz]e|record|cache|push|put|append|add)(_\\w+)?|"
    "save_(transition|experience|reward|step)|(update|learn)_model|model_(update|learning)",
    "plan": "(do_)?(plan|planning)(_(steps?|updates?))?",
    "begin": "(on_)?((begin|start|new|reset|init)_episode|episode_(begin|start))|"
    "reset_(traces?|eligibility\\w*|noise)|reset",
    "end": f"(on_)?((end|finish|after|end_of)_episode|episode_(end|done|finished))|"
    f"(decay|update|reduce|decrease|decrement|anneal)_({EPSILON}|alpha|lr|learning_rate)|{EPSILON}_(decay|update)|decay|"
    "(soft_|hard_)?(update|sync|copy|replace)_target\\w*|sync(_\\w+)?",
}

SETTINGS = {
    "step size": "alpha|lr|learning_?rate|learn_rate|step_?size|eta",
    "discount": "gamma|discount(_?(factor|rate))?|reward_decay",
    "exploration": EPSILON,
}

ACTION_VALUES = (
    "q_?(table|tab|values?|vals?|matrix|mat|dict|func|function|estimates?|sa)?_?[12ab]?|q_?[12ab]_(table|values)|"
    "table_q|(state_)?action_values?(_table)?"
)
STATE_VALUES = "v|v_?(table|values)|(state_)?values?(_(table|function))?"
NOT_VALUES = (
    ".*(count|visit|trace|eligib|model|memory|buffer|return|reward|polic|pref|theta|prob|logit).*|n|e|z|c|h|pi|w|n_\\w+"
)
LEARNED = f"{ACTION_VALUES}|{STATE_VALUES}|w|weights?|theta|table|model|net|network|policy|optimizer"

# The values of a parameter of `act`, or of an attribute, that ask for no exploring.
GREEDY_SWITCHES = {
    f"(\\w+_)?{EPSILON}(_(min|end|final|start|max|init|initial))?|(\\w+_)?noise(_(std|scale|sigma))?": 0,
    "greedy|deterministic|exploit|(is_)?(eval|evaluate|evaluation|test|testing)(_mode)?": True,
    "explore|exploring|stochastic|(add|use|with)_noise|(is_)?(train|training)(_mode)?": False,
}


def snake(name: str) -> str:
    return re.sub("(?<=[a-z])(?=[A-Z])", "_", name.lstrip("_")).lower()


@lru_cache(4096)
def is_spelt(name: str, pattern: str) -> bool:
    return re.fullmatch(pattern, snake(name)) is not None


def role_of(name: str, roles: Mapping[str, str]) -> str:
    """The first role that the name fits, or nothing."""
    return next((role for role, pattern in roles.items() if is_spelt(name, pattern)), "")


def greedy_value(name: str, now: object) -> object:
    """What a number or a flag of this name must be for the agent not to explore, or None if it is no such switch."""
    for pattern, value in GREEDY_SWITCHES.items():
        if (
            is_spelt(name, pattern)
            and isinstance(now, bool) == isinstance(value, bool)
            and isinstance(now, int | float)
        ):
            return value
    return None
