from tests.cases.case import Case

CASES = [
    Case("cartpole", "semi-gradient-td", 2500),
    Case("cartpole", "gradient-mc", 2500, {"features": "fourier"}),
    Case("mountaincar", "semi-gradient-td", 2500),
    Case("frozenlake8x8", "semi-gradient-td", 2500, {"policy": "optimal", "features": "polynomial", "trace": 0.5}),
]

CASES += [
    Case("baird", "semi-gradient-td", 400),
    Case("baird", "semi-gradient-dp", 200),
    Case("short-corridor", "reinforce", 600),
    Case("cartpole", "actor-critic", 600),
    Case("short-corridor", "actor-critic", 300),
]
