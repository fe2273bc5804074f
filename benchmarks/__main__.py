import importlib
import os
import pkgutil
import sys
import tempfile

import benchmarks

if __name__ == "__main__":
    every = [module.name for module in pkgutil.iter_modules(benchmarks.__path__) if not module.name.startswith("_")]
    for name in sys.argv[1:] or every:
        module = importlib.import_module(f"benchmarks.{name}")
        if hasattr(module, "main"):
            print(f"\n== {name}: {module.__doc__.splitlines()[0]}", flush=True)
            with tempfile.TemporaryDirectory() as folder:
                os.environ["RLTERM_SESSIONS"], sys.argv[1:] = folder, []
                module.main()
