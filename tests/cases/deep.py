from tests.cases.case import Case

SMALL = {"copies": 4, "batch": 8, "warmup": 40, "buffer": 200, "trial_every": 100, "trial_start": 0, "trial_games": 2}
PONG = SMALL | {"copies": 2, "trial_steps": 5, "epsilon_steps": 100, "buffer": 120}

CASES = [
    Case("cartpole", "dqn", 400, SMALL | {"priority": 0.5, "correction": 0.5, "double": True}),
    Case("frozenlake", "dqn", 300, SMALL | {"frames": 2}),
    Case("pong", "dqn", 160, PONG, {"max_episode_steps": 30}),
]
