from tests.cases.case import Case

_SMALL = {"width": 16, "batch": 8, "update_every": 2}
_GAME = {"explorations": 6, "lessons": 6, "simulations": 3, "workers": 1}

CASES = [
    Case("rocksample", "pomcp", 1500, {"simulations": 20, "particles": 64, "patience": 2}),
    Case("foggy-lake", "pomcp", 400, {"simulations": 12, "particles": 16, "preferred": False}),
    Case("rocksample", "neural-pomcp", 600, {"simulations": 10, "examples": 32, **_SMALL}),
    Case("montezuma", "neural-pomcp", 40, _GAME | _SMALL, {"max_episode_steps": 6}),
    Case("montezuma", "go-explore", 48, {"moves": 12, "workers": 1}, {"max_episode_steps": 20}),
]
