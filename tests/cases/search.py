from tests.cases.case import Case

CASES = [
    Case("rocksample", "pomcp", 1500, {"simulations": 20, "particles": 64, "patience": 2}),
    Case("foggy-lake", "pomcp", 400, {"simulations": 12, "particles": 16, "preferred": False}),
]
