from tests.cases.case import Case

SMALL = {"copies": 4, "rollout": 12, "batch": 20, "epochs": 2, "hidden": "16", "trial_every": 100, "trial_games": 2}

CASES = [
    Case("pendulum", "ppo", 400, SMALL, {"max_episode_steps": 30}),
    Case("frozenlake", "ppo", 300, SMALL | {"frames": 2}, {"max_episode_steps": 7}),
    Case("pong", "ppo", 160, SMALL | {"copies": 2, "trial_steps": 5}, {"max_episode_steps": 30}),
]
