"""The short suite, with Selenium and one browser."""

import os
import shutil

import pytest
from selenium import webdriver


@pytest.fixture(scope="session")
def driver():
    options = webdriver.ChromeOptions()
    options.binary_location = os.environ["CHROMIUM"]
    for argument in ("--headless", "--no-sandbox", "--window-size=1280,720"):
        options.add_argument(argument)
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as chrome:
        chrome.implicitly_wait(5)
        yield chrome


@pytest.mark.parametrize("n", range(20))
def test_ticket(driver, n):
    driver.get(os.environ["DESK"])
    driver.find_element("name", "email").send_keys(f"agent{n}@example.com")
    driver.find_element("name", "password").send_keys("correct horse battery\n")
    driver.find_element("link text", "New laptop").click()
    driver.find_element("id", "done").click()
    assert driver.find_element("xpath", "//*[@id='status'][.='Closed']").is_displayed()
