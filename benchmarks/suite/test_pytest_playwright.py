"""The short suite, with pytest-playwright's fixtures."""

import os

import pytest
from playwright.sync_api import expect


@pytest.fixture(scope="session")
def browser_type_launch_args():
    return {"executable_path": os.environ["CHROMIUM"]}


@pytest.mark.parametrize("n", range(20))
def test_ticket(page, n):
    page.goto(os.environ["DESK"])
    page.get_by_label("Email").fill(f"agent{n}@example.com")
    page.get_by_label("Password").fill("correct horse battery")
    page.get_by_role("button", name="Sign in").click()
    page.get_by_role("link", name="New laptop").click()
    page.get_by_role("button", name="Close ticket").click()
    expect(page.get_by_role("status")).to_have_text("Closed")
