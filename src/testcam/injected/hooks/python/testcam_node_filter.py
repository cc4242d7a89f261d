"""Removes the Node hooks from the environment of a program that they would break.

testcam applies this to the test command, and the `subprocess` hook to each child of a Python
process. The Node hooks have the same rules for the children of a Node process. A test may have
patched `os`, `shutil` or `open` by then, so they are not used.
"""

import posix
import re
from _io import FileIO
from json import JSONDecoder
from stat import S_ISREG

_PERMISSION_FLAG = re.compile(r"--(experimental-)?permission(?![\w-])")
_SHELL_WORD = re.compile(r"""[^\s"';&|()=]+""")
_MAX_COMMAND_WORDS = 64
_MAX_SCRIPT_WORDS = 512
_MAX_SCRIPT_BYTES = 1 << 16
_ELF_MAGIC = b"\x7fELF"


def remove_node_hooks(
    command: "list[str]", env: "dict[str, str]", cwd: str = ""
) -> "dict[str, str]":
    """Return a copy of `env` without the hooks that would break `command` when it runs in `cwd`."""
    hooks = JSONDecoder().decode(env.get("TESTCAM_NODE_HOOKS", "{}"))
    filtered = dict(env)
    for name in filter(hooks.get, _list_incompatible_variables(command, env, cwd, list(hooks))):
        if hooks[name] in filtered.get(name, ""):
            filtered[name] = filtered[name].replace(hooks[name], "").strip()
            if not filtered[name]:
                del filtered[name]
    return filtered


def _list_incompatible_variables(
    command: "list[str]", env: "dict[str, str]", cwd: str, hook_variables: "list[str]"
) -> "list[str]":
    command_line = " ".join(command)
    words = _SHELL_WORD.findall(command_line)[:_MAX_COMMAND_WORDS]
    scripts = [_read_script(_resolve_path(cwd, word)) for word in words if word.endswith(".sh")]
    # Under the permission model, Node 20 and a Node with no script cannot read a preloaded file.
    if any(map(_PERMISSION_FLAG.search, [command_line, env.get("NODE_OPTIONS", ""), *scripts])):
        return hook_variables
    # A packaged Electron app prints an error if NODE_OPTIONS is set. chromedriver may start one.
    words += _SHELL_WORD.findall(" ".join(scripts))[:_MAX_SCRIPT_WORDS]
    paths = [_resolve_path(cwd, word) for word in [command[0], *words] if "/" in word]
    candidates = (_resolve_path(entry, command[0]) for entry in env.get("PATH", "").split(":"))
    paths.append(next((path for path in candidates if posix.access(path, posix.X_OK)), ""))
    if command[0].rpartition("/")[2] == "chromedriver" or any(map(_is_packaged_electron, paths)):
        return ["NODE_OPTIONS"]
    return []


def _resolve_path(directory: str, path: str) -> str:
    return path if path.startswith("/") or not directory else directory + "/" + path


def _read_prefix(path: str, size: int) -> "tuple[bytes, str]":
    """Return the first `size` bytes of the regular file at `path`, and its real path.

    Each is empty where it is unavailable: most words of a command name no readable file, and only
    Linux has /proc.
    """
    prefix = b""
    try:
        if not S_ISREG(posix.stat(path).st_mode):
            return b"", ""
        with FileIO(path) as file:
            prefix = file.read(size)
            return prefix, posix.readlink("/proc/self/fd/" + str(file.fileno()))
    except (OSError, ValueError):
        return prefix, ""


def _read_script(path: str) -> str:
    return _read_prefix(path, _MAX_SCRIPT_BYTES)[0].decode("latin-1").replace("\0", " ")


def _is_packaged_electron(path: str) -> bool:
    prefix, real_path = _read_prefix(path, len(_ELF_MAGIC))
    directory, _, name = real_path.rpartition("/")
    app_paths = (directory + "/resources/" + app for app in ("app", "app.asar"))
    is_executable = prefix == _ELF_MAGIC and name != "electron"
    return is_executable and any(posix.access(app_path, 0) for app_path in app_paths)
