"""Loads the unittest hook only when a suite runs: many programs import unittest for its mocks."""

import sys

from testcam_log import suppress_errors

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType


@suppress_errors
def _watch_result(test: object, result: object, *_args: object, **_kwargs: object) -> None:
    if test is not None:
        from testcam_unittest_hook import watch_result

        watch_result(result)


def install_hook(suite_module: "ModuleType") -> None:
    # A TestSuite calls this method before each of its tests, and pytest never calls it.
    original_method = getattr(suite_module.TestSuite, "_tearDownPreviousClass", None)
    if original_method is None:
        from testcam_attempts import report_unsupported_runner

        report_unsupported_runner("unittest of Python " + sys.version.split()[0])
        return

    def call_original(suite: object, *args: object, **kwargs: object) -> object:
        _watch_result(*args, **kwargs)
        return original_method(suite, *args, **kwargs)

    suite_module.TestSuite._tearDownPreviousClass = call_original
