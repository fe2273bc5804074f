import pytest

from rlterm.core.callback import callback
from rlterm.core.compiled import kernel


@kernel
def total(function, count):
    result = 0.0
    for i in range(count):
        result += function.call(i)
    return result


def test_a_kernel_calls_python_and_passes_on_its_exception():
    def inverse(i):
        return 1 / (4 - i)

    assert total(callback(inverse), 3) == 1 / 4 + 1 / 3 + 1 / 2
    with pytest.raises(ZeroDivisionError):
        total(callback(inverse), 9)
    with pytest.raises(TypeError):
        total(callback(str), 1)
