"""Installs each hook when its runner is imported.

Every Python process compiles this file, so it stays short and imports only what is already loaded.
For that reason the hooks quote their annotations: `typing` and `__future__` would be imports.
"""

import sys

# A hook may be loaded while a test has patched `open` or `os`.
from io import FileIO
from os.path import realpath
from posix import access

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

    #: Set by sitecustomize.
    HOOK_DIRECTORY: str

#: Maps a runner's module to the hook whose `install_hook` receives it once it has been imported.
HOOKS = {
    "_pytest.config": "testcam_pytest_attach",
    "robot.conf.settings": "testcam_robot_hook",
    "subprocess": "testcam_subprocess_hook",
    "tox.tox_env.api": "testcam_tox_hook",
    "unittest.suite": "testcam_unittest_attach",
}


def get_source_path(name: str) -> str:
    return HOOK_DIRECTORY + "/" + name + ".py"  # noqa: F821


def log_failure(level: str, message: str, error: Exception) -> None:
    try:
        __import__("testcam_log").write_record(level, __name__, message, error)
    except Exception:
        # The hook directory was deleted, so the error cannot be recorded.
        pass


def install_hook(name: str, module: "ModuleType") -> None:
    try:
        __import__(HOOKS[name]).install_hook(module)
    except Exception as error:
        log_failure("ERROR", "Could not install the hook for " + name, error)


def install_after_import(name: str, loader: "Any") -> None:
    """Make `loader` install the hook for the module `name` once it has executed that module."""

    def exec_module(module: "ModuleType") -> None:
        del loader.exec_module
        loader.exec_module(module)
        install_hook(name, module)

    loader.exec_module = exec_module


class HookFinder:
    """Detects a runner's import. Also loads the hook modules, which are not on `sys.path`."""

    def find_spec(
        self, name: str, path: "Sequence[str] | None" = None, target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        if name.startswith("testcam_") and access(get_source_path(name), 0):
            spec_class: Any = type(sys.__spec__)
            return spec_class(name, self)  # type: ignore[no-any-return]
        if name not in HOOKS:
            return None
        try:
            finders = sys.meta_path[sys.meta_path.index(self) + 1 :]
            specs = (f.find_spec(name, path, target) for f in finders if hasattr(f, "find_spec"))
            spec = next(filter(None, specs), None)
            # A loader that serves several modules is not patched.
            if spec and getattr(spec.loader, "name", None) == name:
                install_after_import(name, spec.loader)
            return spec
        except Exception as error:
            # Python now calls the other finders itself, so an error of theirs is still raised.
            log_failure("WARNING", "Could not intercept the import of " + name, error)
            return None

    def create_module(self, spec: "ModuleSpec") -> None:
        return None

    def exec_module(self, module: "ModuleType") -> None:
        with FileIO(get_source_path(module.__name__)) as file:
            exec(compile(file.read(), "<%s>" % module.__name__, "exec"), vars(module))


sys.meta_path.insert(0, HookFinder())
# A .pth file may have imported a runner already.
for name in set(HOOKS) & set(sys.modules):
    install_hook(name, sys.modules[name])
# In a subprocess, coverage.py may have started before sitecustomize, and would then list it.
if "coverage" in sys.modules:
    try:
        collector = sys.modules["coverage"].Coverage.current()._collector
        collector.data.pop(realpath(get_source_path("sitecustomize")))
    except Exception as error:
        log_failure("DEBUG", "coverage.py has no data for sitecustomize", error)
