"""The process from which a sweep's workers fork, with rlterm already loaded."""

import multiprocessing.forkserver


def start() -> multiprocessing.context.BaseContext:
    """Called before the caller's own imports, it loads beside them."""
    multiprocessing.set_forkserver_preload(["rlterm.experiments.run"])
    multiprocessing.forkserver.ensure_running()
    return multiprocessing.get_context("forkserver")
