from tests.cases.case import Case

CASES = [
    Case("frozenlake", "q-learning", 2500),
    Case("blackjack", "q-learning", 400),
    Case("taxi", "sarsa", 1500, env_args={"is_rainy": True}),
    Case("taxi", "expected-sarsa", 700, env_args={"fickle_passenger": True}),
    Case("frozenlake8x8", "monte-carlo", 2500),
    Case("frozenlake", "mc-prediction", 1500),
    Case("frozenlake", "value-iteration", 1500),
    Case("cliffwalking", "policy-iteration", 800),
]

CASES += [
    Case("gridworld", "policy-evaluation", 600, {"synchronous": True}),
    Case("max-bias", "double-q-learning", 400),
    Case("gambler", "value-iteration", 600),
    Case("bandit", "epsilon-greedy", 400, env_args={"drift": 0.01}),
    Case("maze", "dyna-q", 400, env_args={"change": "blocking", "change_at": 150}),
    Case("bandit", "ucb", 400),
    Case("bandit", "gradient-bandit", 400),
    Case("blackjack", "off-policy-mc", 400, {"sampling": "ordinary"}),
    Case("random-walk", "td-prediction", 400, {"n_step": 3}),
    Case("random-walk", "lambda-return", 400),
    Case("windy", "n-step-sarsa", 600, env_args={"max_episode_steps": 50}),
    Case("small-gridworld", "sarsa-lambda", 400),
    Case("small-gridworld", "dyna-q", 400, {"bonus": 0.01}),
    Case("taxi", "prioritized-sweeping", 400, {"memory": 2}, {"is_rainy": True}),
]
