import time


def timed(work, repeats=3):
    """The median seconds that `work` takes, and its last result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return sorted(seconds)[repeats // 2], result


def rate(session, steps, repeats=3):
    """Steps a second through `Session.train`, from a fresh start each time, compiling aside."""
    session.fork().step()
    return steps / timed(lambda: session.fork().train(steps=steps), repeats)[0]
