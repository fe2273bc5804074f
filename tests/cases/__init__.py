"""A short run of each kind, for the tests that every agent must pass. Each module here lists some CASES."""

import importlib
import pkgutil

_MODULES = [importlib.import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__)]
CASES = [case for module in _MODULES for case in getattr(module, "CASES", [])]
