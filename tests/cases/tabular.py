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
