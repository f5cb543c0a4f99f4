"""Optional dependencies."""

import importlib


def require(extra: str, purpose: str, *modules: str) -> None:
    """Names the extra to install unless all of `modules` can be imported."""
    for module in modules:
        try:
            importlib.import_module(module)
        except ModuleNotFoundError as error:
            raise ModuleNotFoundError(
                f'{purpose} needs {module}; install it with pip install "tiga[{extra}]"',
                name=module,
            ) from error
