"""Make the README's screenshot: `make screenshot`. It runs the demo, and needs Chromium on the PATH."""

import shutil
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

from locum.launch.layout import Layout
from locum.launch.plugins import plugin
from locum.service.database import Database
from locum.testing import running_estate
from locum_agents.classic_models.demo import DEMO

PICTURE = Path(__file__).parents[1] / "docs/console.png"


def load(layout: Layout) -> None:
    plugin("encoders", "embedded")(layout.estate.gateway.encoder)
    with closing(Database(layout.database(DEMO.database))) as database:
        DEMO.load(database, None)


def main() -> None:
    with (
        TemporaryDirectory() as home,
        running_estate(DEMO.estate, Path(home), prepare=load) as estate,
        sync_playwright() as driver,
    ):
        for earlier in ("which products are running low?", "how much does customer 141 owe, and who handles them?"):
            estate.ask(earlier)
        browser = driver.chromium.launch(executable_path=shutil.which("chromium") or shutil.which("google-chrome"))
        page = browser.new_page(viewport={"width": 1180, "height": 930}, device_scale_factor=1.5)
        page.goto(estate.url("console"))
        page.get_by_role("button", name="Sign in as rep").click()
        for count, message in enumerate(("Can we ship order 10425?", "Cancel it"), start=1):
            page.get_by_label("Message").fill(message)
            page.keyboard.press("Enter")
            page.locator("[data-turn]").nth(count - 1).wait_for()
        page.screenshot(path=PICTURE, caret="hide")


if __name__ == "__main__":
    main()
