"""An ordinary GUI suite that does not import testcam. `test_coupon` finds the shop's bug."""

import subprocess

import pytest
from shop import Shop


@pytest.fixture
def shop(qtbot):
    window = Shop()
    qtbot.addWidget(window)
    with qtbot.waitExposed(window):
        window.show()
    window.activateWindow()
    return window


@pytest.fixture
def xdotool(qtbot):
    def run_xdotool(*arguments):
        process = subprocess.Popen(["xdotool", *map(str, arguments)])
        qtbot.waitUntil(lambda: process.poll() is not None)
        qtbot.wait(450)

    return run_xdotool


def get_center(widget):
    return widget.mapToGlobal(widget.rect().center()).toTuple()


def test_checkout(shop, xdotool, qtbot):
    xdotool("mousemove", *get_center(shop.add_buttons[0]), "click", 1)
    xdotool("mousemove", *get_center(shop.add_buttons[2]), "click", 1)
    x, y = get_center(shop.tip)
    xdotool("mousemove", x - shop.tip.width() // 2 + 10, y, "mousedown", 1)
    xdotool("mousemove", x + shop.tip.width() // 10, y, "mouseup", 1)
    xdotool("mousemove", *get_center(shop.pay), "click", 1)
    qtbot.waitUntil(lambda: shop.status.text() == "Paid. Thank you!", timeout=10_000)
    qtbot.wait(600)
    assert shop.total.text() == "$38.00"


def test_coupon(shop, xdotool, qtbot):
    xdotool("mousemove", *get_center(shop.add_buttons[1]), "click", 1)
    xdotool("mousemove", *get_center(shop.coupon), "click", 1)
    xdotool("type", "--delay", 120, "HALF50")
    xdotool("key", "Return")
    qtbot.waitUntil(lambda: "applied" in shop.status.text(), timeout=10_000)
    qtbot.wait(300)
    total = shop.total.text()
    assert total == "$8.00", f"the total is {total}, expected $8.00"
