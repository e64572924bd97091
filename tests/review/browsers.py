"""Stock Chromium and Firefox under Selenium, headless, and unable to reach anything but this machine."""

import json
import os
import shutil
import time

from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver import ActionChains, Keys

PROGRAMS = {"chromium": ("chromium", "chromedriver"), "firefox": ("firefox-esr", "geckodriver")}
PATIENCE = 30  # seconds
_CHROMIUM_FLAGS = (
    "--headless",
    "--no-sandbox",  # which cannot be had as root
    "--disable-dev-shm-usage",
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-breakpad",
    "--disable-component-update",
    "--disable-domain-reliability",
    "--disable-sync",
    "--no-pings",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)
_FIREFOX_PREFERENCES = {
    "app.normandy.enabled": False,
    "app.update.enabled": False,
    "browser.safebrowsing.malware.enabled": False,
    "browser.safebrowsing.phishing.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.usage.uploadEnabled": False,
    "dom.push.connection.enabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,  # off
    "toolkit.telemetry.enabled": False,
    "toolkit.telemetry.unified": False,
}


def missing(name):
    return [program for program in PROGRAMS[name] if not shutil.which(program)]


def launch(name):
    os.environ["SE_OFFLINE"] = os.environ["SE_AVOID_STATS"] = "true"
    browser, driver = map(shutil.which, PROGRAMS[name])
    options = webdriver.ChromeOptions() if name == "chromium" else webdriver.FirefoxOptions()
    options.binary_location = browser
    if name == "chromium":
        for flag in _CHROMIUM_FLAGS:
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        return webdriver.Chrome(options, webdriver.ChromeService(driver))
    options.add_argument("-headless")
    for preference, value in _FIREFOX_PREFERENCES.items():
        options.set_preference(preference, value)
    options.enable_bidi = True  # ChromeDriver has it too, but it doubles the time of every command there
    firefox = webdriver.Firefox(options, webdriver.FirefoxService(driver))
    firefox.errors = []
    firefox.script.add_javascript_error_handler(lambda error: firefox.errors.append(error.text))
    return firefox


def script_errors(driver):
    """Uncaught errors, and breaches of the page's content policy, since the last call."""
    if driver.name == "firefox":
        errors, driver.errors = driver.errors, []
        return errors
    return [line["message"] for line in driver.get_log("browser") if line["source"] != "network"]


def until(condition, describe=lambda: ""):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, describe()
        time.sleep(0.05)
    return result


class Tab:
    """The review page, used through real key presses and clicks."""

    def __init__(self, driver):
        self.driver = driver

    def open(self, url, size=(1280, 720)):
        self.resize(size)
        self.driver.get(url)
        return self

    def resize(self, size):
        viewport = dict(zip(("width", "height"), size, strict=True))
        if self.driver.name == "firefox":  # neither lets a window be as narrow as a phone
            self.driver.browsing_context.set_viewport(self.driver.current_window_handle, viewport)
        else:
            metrics = viewport | {"deviceScaleFactor": 1, "mobile": False}
            self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def js(self, expression):
        return self.driver.execute_script(f"const $ = (q) => document.querySelector(q); return {expression}")

    def get(self, selector, name):
        return self.js(f"$({json.dumps(selector)})?.{name}")

    def text(self, selector):
        """What is displayed there, with the marks that a screen reader is given."""
        node = f"$({json.dumps(selector)})"
        return " ".join(self.js(f"{node}?.checkVisibility() ? {node}.textContent : ''").split())

    def sees(self, selector, words):
        until(lambda: words in self.text(selector), lambda: f"{words!r} is not in {self.text(selector)!r}")

    def has(self, selector, name, value):
        until(lambda: self.get(selector, name) == value, lambda: f"{name} is {self.get(selector, name)!r}")

    def shows(self, file_name):
        """Wait until this row is on stage, and has been for long enough to decide on."""
        self.sees("#stage[aria-busy=false] #file-name", file_name)

    def is_on_screen(self, selector):
        """Whether the middle of its last line can be seen, with nothing over it."""
        return self.js(
            f"((node, box = [...node.getClientRects()].at(-1)) => "
            f"node.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2)))"
            f"([...document.querySelectorAll({json.dumps(selector)})].at(-1))"
        )

    def press(self, *keys):
        ActionChains(self.driver, duration=0).send_keys(*keys).perform()

    def hold_enter(self, seconds):
        """ChromeDriver never marks a key as repeating, so there the browser is asked directly."""
        actions = ActionChains(self.driver, duration=0)
        actions.key_down(Keys.ENTER).perform()
        for _ in range(round(seconds / 0.1)):
            time.sleep(0.1)
            if self.driver.name == "firefox":
                actions.key_down(Keys.ENTER).perform()
            else:
                key = {"key": "Enter", "text": "\r", "windowsVirtualKeyCode": 13, "autoRepeat": True}
                self.driver.execute_cdp_cmd("Input.dispatchKeyEvent", {"type": "keyDown", **key})
        actions.key_up(Keys.ENTER).perform()

    def find(self, selector, words=""):
        """The first displayed match that has these words, scrolled clear of the photo."""
        script = (
            f"[...document.querySelectorAll({json.dumps(selector)})]"
            f".find((node) => node.checkVisibility() && node.textContent.includes({json.dumps(words)}))"
        )
        return until(lambda: self.js(script), lambda: f"there is no {selector} with {words!r}")

    def click(self, selector, words=""):
        def clicked():
            try:
                return self.find(selector, words).click() or True
            except StaleElementReferenceException:  # it was drawn again
                return False

        until(clicked)

    def choose(self, selector, value):
        self.find(selector).find_element("css selector", f'option[value="{value}"]').click()

    def names(self):
        return self.js("[...$('#queue').children].map((node) => node.ariaLabel.split(', ').at(-1))")
