"""The observer on its own in Chromium. Its boxes must cover all magenta pixels and no blue ones."""

import base64
import html
import io
import json
import math
import shutil
from urllib.parse import quote

import numpy as np
import pytest
from marked_pixels import count_marker_pixels
from PIL import Image
from playwright.sync_api import sync_playwright

from testcam.injected.page_script import build_observer_script
from testcam.injected.page_secrets import PageSecrets
from testcam.options.table import Options

pytestmark = pytest.mark.xdist_group("observer")

TOKEN = "sk-live-Zq81xv7Kp2LmR4tB9wYc"
PASSWORD = "p@ss/wörd &<7>'\"x"
STYLE = """<!doctype html><style>
    body { font: bold 16px sans-serif; color: #00f; margin: 20px; line-height: 2.2 }
    input, select, textarea, button { font: inherit; color: inherit; margin: 6px; line-height: 1 }
    ::placeholder { color: inherit } .secret { color: #f0f } .boxes input { width: 50px }</style>"""
#: The margin that capture adds to each box.
MARGIN_PX = 3


class ObservedPage:
    """A page with the observer in an isolated world, reconfigured as capture does it."""

    def __init__(self, page, body, secrets):
        self.page, self.reports = page, []
        page.goto("about:blank")
        page.set_content(STYLE + body)
        self._session = page.context.new_cdp_session(page)
        frame_id = self._session.send("Page.getFrameTree")["frameTree"]["frame"]["id"]
        world = self._session.send("Page.createIsolatedWorld", {"frameId": frame_id})
        self._context_id = world["executionContextId"]
        self.evaluate_script(
            "globalThis.queue = []; globalThis.testcamReport = (json) => queue.push(json)"
        )
        self._secrets = PageSecrets(lambda: secrets, self._configure_observer)
        self._configure_observer()

    def evaluate_script(self, expression):
        params = {"expression": expression, "contextId": self._context_id, "returnByValue": True}
        reply = self._session.send("Runtime.evaluate", params)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def read_report_kinds(self):
        while reports := [json.loads(text) for text in self.evaluate_script("queue.splice(0)")]:
            self.reports += reports
            for report in reports:
                if report["kind"] == "sensitive-text":
                    self._secrets.add_typed_value(report["text"])
        return {report["kind"] for report in self.reports}

    def assert_masks_only_secrets(self):
        assert "sensitive-content" in self.read_report_kinds() or self.evaluate_script(
            "testcam.scanPage()"
        )
        self.evaluate_script("testcam.beginMeasurement()")
        screenshot = self._session.send("Page.captureScreenshot")["data"]
        pixels = np.array(Image.open(io.BytesIO(base64.b64decode(screenshot))).convert("RGB"))
        masked = pixels.copy()
        for box in self.evaluate_script("testcam.endMeasurement()")["boxes"]:
            left, top = (max(0, math.floor(edge) - MARGIN_PX) for edge in box[:2])
            right, bottom = (max(0, math.ceil(edge) + MARGIN_PX) for edge in box[2:])
            masked[top:bottom, left:right] = 0
        assert count_marker_pixels(pixels) > 0
        assert count_marker_pixels(masked) == 0
        assert count_blue_pixels(masked) == count_blue_pixels(pixels)

    def assert_masks_nothing(self):
        assert "sensitive-content" not in self.read_report_kinds()
        assert self.evaluate_script("testcam.scanPage()") is False
        assert (
            self.evaluate_script("testcam.beginMeasurement(), testcam.endMeasurement()")["boxes"]
            == []
        )

    def _configure_observer(self):
        self.evaluate_script(build_observer_script(Options(), self._secrets.collect_patterns()))


def count_blue_pixels(pixels):
    return np.count_nonzero((pixels[..., 2] > 200) & (pixels[..., :2].max(axis=2) < 40))


@pytest.fixture(scope="module")
def browser_page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium-headless-shell")
        )
        yield browser.new_page(viewport={"width": 700, "height": 400})
        browser.close()


@pytest.fixture
def open_page(browser_page):
    return lambda body, *secrets: ObservedPage(browser_page, body, secrets)


def append_html(observed, markup):
    observed.page.evaluate("(html) => document.body.insertAdjacentHTML('beforeend', html)", markup)


def build_inputs(attributes, values="739184"):
    return "".join(
        f"<input value={value} {attributes.format(index=index)}>"
        for index, value in enumerate(values, 1)
    )


SPELLINGS = {
    "base64": base64.b64encode(TOKEN.encode()).decode(),
    "basic_auth": "Basic " + base64.b64encode(f"ada:{PASSWORD}".encode()).decode(),
    "hexadecimal": TOKEN.encode().hex(" ").upper(),
    "url": "?next=" + quote(PASSWORD, safe=""),
    "url_twice": quote(quote(PASSWORD, safe="").lower()),
    "form": quote(PASSWORD, safe="").replace("%20", "+"),
    "html": html.escape(PASSWORD),
    "json": json.dumps({"value": PASSWORD}),
    "bytes": repr(PASSWORD.encode()),
    "upper_case": TOKEN.upper(),
    "grouped": " ".join(TOKEN[start : start + 4] for start in range(0, len(TOKEN), 4)),
    "head": TOKEN[:17] + "…",
    "tail": "…" + TOKEN[-12:],
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_each_spelling_of_a_secret_is_masked(open_page, name):
    observed = open_page("<p>Your keys", TOKEN, PASSWORD)
    append_html(observed, f"<p class=secret>{html.escape(SPELLINGS[name])}")
    assert "sensitive-content" in observed.read_report_kinds()
    observed.assert_masks_only_secrets()


AFTER = "<style>b::after { content: attr(data-tip) }</style>"
PAINTED_SECRETS = {
    "attr": f"{AFTER}<p><b class=secret data-tip={TOKEN}></b>",
    "attr_overflowing": f"{AFTER}<b class=secret data-tip={TOKEN} style='display:block;width:9px;white-space:nowrap'></b>",
    "attr_without_box": f"{AFTER}<p><b class=secret data-tip={TOKEN} style='display:contents'></b>",
    "attr_positioned": f"""{AFTER}<style>b::after {{ position: absolute; top: 90px; left: 300px;
        white-space: nowrap; translate: -50% 100% }}</style>
        <b class=secret data-tip={TOKEN} style='position:relative'></b>""",
    "attr_encoded": f"{AFTER}<p><b class=secret data-tip={SPELLINGS['base64']}></b>",
    "marker": f"""<style>li::marker {{ content: attr(data-tip) }}</style>
        <ul class=secret style='padding-left:400px'><li data-tip={TOKEN}></ul>""",
    "custom_property": f"""<style>b::before {{ content: var(--key) }}</style>
        <p class=secret style='--key:"{TOKEN}"'><b></b>""",
    "style_sheet": f"<style>b::before {{ content: '{TOKEN}' }}</style><p><b class=secret></b>",
    "alt": f"<p><img class=secret src='data:,' alt={TOKEN}>",
    "image_input_alt": f"<p><input class=secret type=image src='data:,' alt={TOKEN}>",
    "option_label": f"<p><select class=secret><option label={TOKEN}></select>",
    "button_value": f"<p><input class=secret type=button value={TOKEN}>",
    "placeholder": f"<p><textarea class=secret placeholder={TOKEN}></textarea>",
    "split_text": f"<p class=secret><b>{TOKEN[:10]}</b><b>{TOKEN[10:]}</b>",
    "short_secret_after_a_cell": "<table cellspacing=20><td>PIN<td class=secret>4711</table>",
}


@pytest.mark.parametrize("name", PAINTED_SECRETS)
def test_a_secret_is_masked_however_it_is_painted(open_page, name):
    open_page("<p>Your keys</p>" + PAINTED_SECRETS[name], TOKEN, "4711").assert_masks_only_secrets()
    observed = open_page("<p>Your keys</p>", TOKEN, "4711")
    append_html(observed, PAINTED_SECRETS[name])
    assert "sensitive-content" in observed.read_report_kinds()
    observed.assert_masks_only_secrets()


@pytest.mark.parametrize(
    ("attributes", "script"),
    [
        ("class=open", f"tip.dataset.tip = '{TOKEN}'"),
        (f"data-tip={TOKEN}", "tip.className = 'open'"),
    ],
    ids=["attribute_is_set", "class_is_set"],
)
def test_an_attribute_is_reported_by_the_mutation_that_shows_it(open_page, attributes, script):
    style = "<style>.open::after { content: attr(data-tip) }</style>"
    observed = open_page(f"{style}<p class=secret><b id=tip {attributes}></b>", TOKEN)
    observed.assert_masks_nothing()
    observed.page.evaluate(script)
    assert "sensitive-content" in observed.read_report_kinds()
    observed.assert_masks_only_secrets()


HOVER_TARGETS = {
    "css_tooltip": f"<a data-tip={TOKEN}>Copy</a>",
    "title": f"<a title={TOKEN}>Copy</a>",
    "link": f"<a href=/reset/{TOKEN}>Reset</a>",
    "svg_title": f"<svg><a><title>{TOKEN}</title><rect width=50 height=50 /></a></svg>",
}


@pytest.mark.parametrize("name", HOVER_TARGETS)
def test_hovering_over_a_tooltip_or_a_link_with_a_secret_is_reported(open_page, name):
    style = "<style>a:hover::after { content: attr(data-tip) }</style>"
    observed = open_page(f"{style}<p>{HOVER_TARGETS[name]}", TOKEN)
    observed.page.mouse.move(600, 300)
    observed.assert_masks_nothing()
    observed.page.hover("a")
    assert "sensitive-content" in observed.read_report_kinds()
    assert observed.evaluate_script("testcam.beginMeasurement(), testcam.endMeasurement()")[
        "hasSensitiveContent"
    ]
    observed.page.mouse.move(600, 300)


def test_a_secret_in_an_attribute_that_is_not_painted_masks_nothing(open_page):
    body = f"""<meta name=csrf content={TOKEN}><div data-key={TOKEN} title={TOKEN}>Settings</div>
        <input type=hidden value={TOKEN}><input type=password value={TOKEN}><!-- {TOKEN} -->
        <a href=/reset/{TOKEN}>Reset</a><script type=text/plain>{TOKEN}</script>
        <select><option value={TOKEN}>Production</select>"""
    open_page(body, TOKEN).assert_masks_nothing()


CARD = "4242424242424242"
CARD_PARTS = ["4242"] * 4
CODE_BOXES = {
    "first_has_autocomplete": "<input autocomplete=one-time-code maxlength=6 value=1>"
    + build_inputs("autocomplete=off"),
    "numbered_names": build_inputs("name=otp{index}"),
    "array_name": build_inputs("name=code[] inputmode=numeric"),
    "aria_labels": build_inputs("type=tel aria-label='Digit {index} of 6'"),
    "unlabelled": build_inputs("maxlength=1", "A7K2"),
    "foreign_labels": build_inputs("maxlength=1 aria-label=Ziffer"),
    "wrapped": "".join(f"<span><span><input maxlength=1 value={n}></span></span>" for n in "7391"),
    "two_halves": f"<span>{build_inputs('maxlength=1', '739')}</span> <span>{build_inputs('maxlength=1', '184')}</span>",
    "group_label": f"<div role=group aria-label='Verification code'>{build_inputs('')}</div>",
    "card_in_four": "<input autocomplete=cc-number value=4242>"
    + build_inputs("maxlength=4", ["42", "4", "4"]),
    "unlabelled_card_in_four": build_inputs("", CARD_PARTS),
    "drawn_slots": """<div><div><b>7</b> <b>3</b> <b>9</b></div>
        <input autocomplete=one-time-code value=739 style='opacity:0;width:1px'></div>""",
}


@pytest.mark.parametrize("name", CODE_BOXES)
def test_every_box_of_a_split_code_is_masked(open_page, name):
    body = f"""<form><p><label>Email <input value=ada@example.com></label></p>
        <div class='secret boxes'>{CODE_BOXES[name]}</div><label>Seats <input value=2></label></form>"""
    open_page(body).assert_masks_only_secrets()


@pytest.mark.parametrize(
    "attributes", ["maxlength=1", "name=otp{index}", "type=password maxlength=1"]
)
@pytest.mark.parametrize("method", ["fill", "press"])
def test_a_split_code_is_masked_where_it_is_shown_whole(open_page, attributes, method):
    inputs = build_inputs(attributes, ["''"] * 6)
    observed = open_page(f"<div class=boxes>{inputs}</div>")
    for field, digit in zip(observed.page.locator("input").all(), "804617", strict=True):
        getattr(field, method)(digit)
    observed.read_report_kinds()
    observed.page.evaluate("document.querySelector('div').remove()")
    append_html(observed, "<p>Order 80461<p class=secret>804617 has expired")
    observed.assert_masks_only_secrets()


CARD_FIELDS = {
    "labelledby": "<span id=n>Card number</span><p><input class=secret aria-labelledby=n value=42>",
    "table_cell": "<table><td>Credit card no.<td><input class=secret name=f1 value=4242></table>",
    "adjacent_text": "<div>CVV</div><div><input class=secret name=f2 value=123></div>",
    "short_label": "<label>Debit card <input class=secret value=4242></label>",
    "german": "<label>Kreditkartennummer <input class=secret value=4242></label>",
    "french": "<label>Numéro de carte <input class=secret value=4242></label>",
    "spanish": "<label>Código de seguridad <input class=secret value=123></label>",
    "japanese": "<input class=secret aria-label=カード番号 value=4242>",
    "placeholder": "<input class=secret placeholder='1234 1234 1234 1234' value=4242>",
    "expiry": "<input class=secret placeholder='MM / YY' value='12 / 30'>",
    "value_only": f"<label>Payment <input class=secret name=pan value={CARD}></label>",
    "amex_value": "<textarea class=secret>3782 822463 10005</textarea>",
    "details_after_number": f"""<p><input class=secret name=a value={CARD}>
        <p><input class=secret name=b value=12/30><p><label>Koodi <input class=secret value=123></label>
        <p><label>Postcode <input value=2000></label><label>Name on card <input value=Ada></label>""",
}


@pytest.mark.parametrize("name", CARD_FIELDS)
def test_a_card_field_is_masked_however_it_is_labelled(open_page, name):
    open_page("<p><input name=city value=Oslo></p>" + CARD_FIELDS[name]).assert_masks_only_secrets()


@pytest.mark.parametrize(
    "attributes", ["aria-label='API key'", "name=clientSecret", "id=access_token"]
)
def test_a_field_for_a_key_or_a_token_is_masked(open_page, attributes):
    body = f"""<p><label>API key name <input value=Staging></label>
        <p><input class=secret readonly {attributes} value=7c0e5b19a4f3>"""
    open_page(body).assert_masks_only_secrets()


def test_an_unlabelled_card_number_is_masked_before_it_is_complete(open_page):
    observed = open_page("<input class=secret>")
    observed.page.locator("input").press_sequentially(CARD[:11])
    assert "sensitive-content" in observed.read_report_kinds()
    observed.assert_masks_only_secrets()


ORDINARY_FORMS = {
    "address": """<input name=address1 value=7><input name=address2 value=B><input name=zip maxlength=5
        value=94107><input type=tel name=phone value=4155550123><input name=floor value=3>""",
    "identifiers": """<input name=ean value=4006381333931><input name=imei value=356938035643809>
        <input name=order value=4242424242424241><input name=time value=1700000000000>""",
    "cards_of_other_kinds": """<label>Card title <input value=Backlog></label><label>Name on credit card
        <input value=Ada></label><label>Promo code <input value=SPRING></label>
        <label><input type=radio>Credit card</label><input name=amount value=250>""",
    "dates": """<input placeholder=DD/MM/YY value=01/02/30><input placeholder=MM/YYYY name=start value=02/2030>
        <input maxlength=2 value=1><input maxlength=2 value=2><input maxlength=4 value=2030>""",
    "security_settings": """<label>Minimum password length <input name=password_min_length value=12>
        </label><label>MFA device name <input value=Laptop></label>""",
    "ip_address": f"<p>Gateway {build_inputs('maxlength=3', ['10', '0', '0', '1'])}",
    "quantities": "<table>"
    + "".join(f"<tr><td>Bolt<td><input name=qty{n} inputmode=numeric value={n}>" for n in range(5))
    + "</table>",
    "puzzle": "<main>" + f"<div>{build_inputs('maxlength=1', 'CRANE')}</div>" * 5 + "</main>",
    "postcode": f"<fieldset><legend>Postcode</legend>{build_inputs('maxlength=1', '2000')}</fieldset>",
}


@pytest.mark.parametrize("name", ORDINARY_FORMS)
def test_ordinary_fields_are_not_masked(open_page, name):
    open_page(ORDINARY_FORMS[name], TOKEN).assert_masks_nothing()


ORDINARY_PAGE = """<nav><a href=#>orders</a> <a href=#>Welcome</a></nav><h1>Welcome back</h1>
    <p>You have 3 orders. Your secret santa is Ada. Order 1234 ships on 12/30/2030.
    <p role=alert>Wrong password. Your password is invalid! Reset the password.
    <p>Signed in as <b>admin</b><ul><li>1<li>2<li>3<li>4<li>5<li>6</ul><input value="open orders">
    <input type=submit value=secret>"""


@pytest.mark.parametrize(
    "password",
    [
        "orders",
        "Welcome",
        "secret",
        "1234",
        "123456",
        "admin",
        "password",
        "invalid",
        "wrongpassword",
        "12/30",
        "a",
    ],
)
def test_a_common_typed_password_leaves_ordinary_text_visible(open_page, password):
    observed = open_page("<input type=password><button>Sign in</button>")
    observed.page.fill("input", password)
    observed.page.click("button")
    assert "sensitive-text" in observed.read_report_kinds()
    append_html(observed, ORDINARY_PAGE)
    observed.assert_masks_nothing()


@pytest.mark.parametrize(
    ("password", "markup"),
    [
        ("secret", "<dl><dt>Password<dd class=secret>secret</dl>"),
        ("secret", "<p class=secret>Your new password is secret."),
        ("1234", """<pre class=secret>{"user": "ada", "pin": "1234"}</pre>"""),
        ("secret", "<p><input class=secret value=secret>"),
        ("hunter2", "<p class=secret>We sent hunter2 to you"),
        ("correct horse", "<p class=secret>You chose correct horse today"),
        (CARD, "<p class=secret>Paid with 4242 4242 4242 4242"),
    ],
)
def test_a_typed_password_is_masked_where_it_is_shown_again(open_page, password, markup):
    observed = open_page("<input type=password style=color:#000><button>Review</button>")
    observed.page.fill("input", password)
    observed.page.click("button")
    observed.read_report_kinds()
    append_html(observed, "<p>Keep it a secret, like order 1234.</p>" + markup)
    observed.assert_masks_only_secrets()


def test_an_echo_of_a_password_is_masked_from_its_first_character(open_page):
    observed = open_page(
        """<input type=password style=color:#000 oninput="echo.firstChild.data = 'Typed: ' + value">
        <p id=echo class=secret>Nothing</p><p>w</p>"""
    )
    observed.page.locator("input").press_sequentially("w")
    assert "sensitive-content" in observed.read_report_kinds()
    observed.assert_masks_only_secrets()


@pytest.mark.parametrize("tag", ["input", "textarea"])
def test_a_value_that_a_script_sets_for_one_frame_is_reported(open_page, tag):
    observed = open_page(f"<{tag} id=field></{tag}>", TOKEN)
    observed.page.evaluate(f"""async () => {{
        field.value = '{TOKEN}';
        for (const _ of [1, 2]) await new Promise(requestAnimationFrame);
        field.value = '';
    }}""")
    assert "sensitive-content" in observed.read_report_kinds()


UNREADABLE = """<style>body > * { position: absolute; width: 100px; height: 50px; left: 0; top: 0 }</style>
    <canvas style=left:10px></canvas><video style=top:380px></video><img src=data:, alt=a style=left:200px>
    <closed-part style=top:100px></closed-part><p>Text</p><canvas style=top:900px></canvas>
    <canvas hidden></canvas><img style="width:16px;height:16px">"""


def test_unreadable_regions_are_reported_only_if_there_is_a_secret(open_page):
    expected = [[10, 0, 110, 50], [0, 380, 100, 400], [200, 0, 300, 50], [0, 100, 100, 150]]
    observed = open_page(UNREADABLE, TOKEN)
    assert observed.evaluate_script("testcam.findUnreadableRegions()")["boxes"] == expected
    assert (
        observed.evaluate_script("testcam.beginMeasurement(), testcam.endMeasurement()")[
            "unreadableBoxes"
        ]
        == expected
    )
    assert open_page(UNREADABLE).evaluate_script("testcam.findUnreadableRegions()")["boxes"] == []


@pytest.mark.parametrize(("overflow", "expected_state"), [("auto", ""), ("visible", "covered")])
def test_an_element_that_is_clipped_is_not_called_covered(open_page, overflow, expected_state):
    observed = open_page(f"""<div style='width:100px;overflow:{overflow}'><p style=width:600px>Row</div>
        <aside style='position:fixed;inset:0 0 0 150px'>Filters</aside>""")
    observed.page.dispatch_event("p", "__playwright_mark_target__")
    assert observed.evaluate_script("testcam.inspectFailure()")["state"] == expected_state


def test_the_page_cannot_see_the_observer(open_page):
    observed = open_page("<p id=testcam>Text</p>", TOKEN)
    observed.assert_masks_nothing()
    names = observed.page.evaluate("Object.getOwnPropertyNames(globalThis)")
    assert [name for name in names if "testcam" in name.lower()] == []
