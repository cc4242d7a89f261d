"""Lists simulators, and selects those that the user named."""

import contextlib
import re
import subprocess
from collections.abc import Sequence

import msgspec

from testcam.errors import NoScreenError

_LIST_TIMEOUT_S = 60
#: The device set in which xcodebuild keeps its clones for parallel tests.
_CLONE_DEVICE_SET = "testing"


class Simulator(msgspec.Struct, frozen=True):
    udid: str
    name: str
    state: str
    #: Empty for the default device set.
    device_set: str = ""

    @property
    def is_booted(self) -> bool:
        return self.state == "Booted"

    def matches_name_or_udid(self, name_or_udid: str, simulators: Sequence["Simulator"]) -> bool:
        """Return whether `name_or_udid` names this simulator, or its original in `simulators` if it
        is a clone.
        """
        if name_or_udid in (self.udid, self.name):
            return True
        clone = re.fullmatch(r"Clone \d+ of (.+)", self.name)
        names = {name_or_udid, *(other.name for other in simulators if other.udid == name_or_udid)}
        return bool(clone and clone[1] in names)


class _Listing(msgspec.Struct):
    devices: dict[str, list[Simulator]]


def build_command(device_set: str) -> list[str]:
    return ["xcrun", "simctl", *(("--set", device_set) if device_set else ())]


def list_simulators() -> list[Simulator]:
    simulators = _list_device_set("")
    # That set does not exist until xcodebuild has made a clone.
    with contextlib.suppress(NoScreenError):
        simulators += _list_device_set(_CLONE_DEVICE_SET)
    return simulators


def select_booted_simulators(
    simulators: Sequence[Simulator], requested_names: Sequence[str]
) -> list[Simulator]:
    """Return the booted `simulators` that match `requested_names`, or all booted ones if that is
    empty.
    """
    booted = [simulator for simulator in simulators if simulator.is_booted]
    return [
        simulator
        for simulator in booted
        if not requested_names
        or any(
            simulator.matches_name_or_udid(name_or_udid, simulators)
            for name_or_udid in requested_names
        )
    ]


def _list_device_set(device_set: str) -> list[Simulator]:
    try:
        text = subprocess.check_output(
            [*build_command(device_set), "list", "devices", "--json"],
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=_LIST_TIMEOUT_S,
        )
        runtimes = msgspec.json.decode(text, type=_Listing).devices.values()
    except (OSError, subprocess.SubprocessError, msgspec.DecodeError) as error:
        raise NoScreenError(f"simctl is not available ({error}). Install Xcode") from None
    return [
        msgspec.structs.replace(simulator, device_set=device_set)
        for runtime in runtimes
        for simulator in runtime
    ]
