from testcam.capture.browser.causes import CauseCounter, parse_cause
from testcam.ownership import Owner


def test_a_console_message_holds_no_query_and_no_object():
    strings = "%cGET %s failed:", "color:red", "https://a.test/x?key=1#t"
    response = {"type": "object", "description": "Response", "preview": {"body": "private"}}
    arguments = [*({"type": "string", "value": value} for value in strings), response]
    cause = parse_cause("Runtime.consoleAPICalled", {"type": "error", "args": arguments})
    assert cause == ("console", "GET https://a.test/x failed: Response")


def test_a_page_that_logs_in_a_loop_evicts_no_cause_of_another_kind():
    counter = CauseCounter(Owner())
    counter.add_cause(0, "request", "500 /api")
    for index in range(100_000):
        counter.add_cause(1, "console", f"line {index}")
    texts = [cause.text for cause in counter.flush()]
    assert (len(texts), texts[0], texts[-1]) == (21, "500 /api", "line 99999")
