"""Reports what an image of a page lacks: a dialog, an open dropdown, and a failure's target."""

from collections.abc import Callable

from testcam.capture.browser.devtools import Params
from testcam.capture.browser.reports import Edges, OpenDropdown, PageFailureState
from testcam.capture.source import SourceHost
from testcam.geometry import Box
from testcam.ownership import Owner
from testcam.storage.journal import PopupEvent, TargetStateEvent
from testcam.storage.records import FailureTarget


def report_dialog(host: SourceHost, owner: Owner, params: Params) -> None:
    """Report the `params` of `Page.javascriptDialogOpening`. Those without a type end the dialog."""
    lines = [params["message"]] if host.run_info.options.causes and "message" in params else []
    t = host.run_info.get_run_time()
    host.report_entry(
        PopupEvent(t, params.get("type"), lines, worker_id=owner.worker_id, screen=owner.screen)
    )


def report_open_dropdown(
    host: SourceHost, owner: Owner, dropdown: OpenDropdown, box: Box | None
) -> None:
    # A `--mask` rectangle cannot say whether it is meant to hide the options too.
    options = [] if host.run_info.options.mask else dropdown.options
    t = host.run_info.get_run_time()
    host.report_entry(
        PopupEvent(t, "select", options, box, worker_id=owner.worker_id, screen=owner.screen)
    )


def report_targets(
    host: SourceHost, owner: Owner, state: PageFailureState, to_box: Callable[[Edges], Box | None]
) -> FailureTarget | None:
    """Report the state of the failure's target elements, and return their record.

    `to_box` converts a position in the viewport to the pixels of the recording.
    """
    t = host.run_info.get_run_time()
    if (query_t := host.run_info.convert_epoch_time(state.query_epoch_s, 0)) is not None:
        host.report_entry(
            TargetStateEvent(
                t, query_t, state.state, worker_id=owner.worker_id, screen=owner.screen
            )
        )
    if state.is_off_screen:
        return FailureTarget(t, ())
    boxes = tuple(filter(None, map(to_box, state.targets)))
    return FailureTarget(t, boxes, state.occluder and to_box(state.occluder)) if boxes else None


def warn_of_unscanned_failure(host: SourceHost) -> None:
    host.journal.warn_once_per_code(
        "picture-withheld",
        "A page did not answer when its test failed, so what it had drawn since its last scan is "
        "hidden. If it shows no secret, use --no-auto-mask and no --mask-selector.",
    )
