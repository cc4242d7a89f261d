"""Errors that end a command with a message instead of a traceback."""


class Fault(Exception):
    """An error that the user can fix. Its message names the cause and, where known, the fix."""

    exit_code = 1

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class InvalidOptionError(Fault):
    exit_code = 2

    def __init__(self, message: str) -> None:
        super().__init__("bad-option", message)


class NoScreenError(Fault):
    exit_code = 125

    def __init__(self, message: str) -> None:
        super().__init__("no-screen", message)


class CommandLaunchError(Fault):
    """The command could not be started. The exit codes are those of a shell."""

    def __init__(self, program: str, error: OSError) -> None:
        is_missing = isinstance(error, FileNotFoundError)
        super().__init__(
            "cannot-run", f"{program}: {'command not found' if is_missing else error.strerror}"
        )
        self.exit_code = 127 if is_missing else 126


class CorruptRecordingError(Fault):
    def __init__(self, reason: object) -> None:
        super().__init__("bad-take", f"a raw recording is corrupt: {reason}")
