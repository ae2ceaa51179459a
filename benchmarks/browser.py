"""A page in headless Chromium, with all that it complains of or asks for."""

import shutil
from contextlib import contextmanager
from dataclasses import dataclass, field

from playwright.sync_api import Page, sync_playwright

DESKTOP = {"viewport": {"width": 1280, "height": 900}}
PHONE = {"viewport": {"width": 375, "height": 740}, "is_mobile": True, "has_touch": True}
PHONE_SIZES = [PHONE["viewport"], {"width": 390, "height": 844}]
_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]  # fmt: skip


@dataclass
class Visit:
    page: Page
    errors: list[str] = field(default_factory=list)
    requests: list[str] = field(default_factory=list)
    """Beside the one for the file itself."""


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=_QUIET)
        yield browser
        browser.close()


@contextmanager
def visit(browser, path, device=DESKTOP):
    with browser.new_context(**device) as context:
        seen, address = Visit(context.new_page()), path.resolve().as_uri()

        def note(request):
            if request.url != address and not request.url.startswith("data:"):
                seen.requests.append(request.url)

        seen.page.on("request", note)
        seen.page.on("pageerror", lambda error: seen.errors.append(str(error)))
        seen.page.on("console", lambda message: seen.errors.append(message.text))
        seen.page.goto(address)
        yield seen
