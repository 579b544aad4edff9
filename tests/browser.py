"""Headless Chromium for the tests in it/browser.rs.

Each line of standard input is a URL to open or JavaScript to evaluate, and is answered with a line
of JSON. A script error or a breach of the page's security policy ends this program.
"""

import json
import os
import shutil
import sys

from playwright.sync_api import ConsoleMessage, sync_playwright


def main() -> None:
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        sys.exit("chromium is not on PATH")
    errors: list[str] = []

    def note(message: ConsoleMessage) -> None:
        # The page keeps asking after its server has gone.
        if message.type == "error" and "net::ERR_" not in message.text:
            errors.append(message.text)

    with sync_playwright() as playwright:
        # Chromium's sandbox does not start as root.
        browser = playwright.chromium.launch(executable_path=chromium, chromium_sandbox=os.geteuid() != 0)
        page = browser.new_page()
        page.on("console", note)
        page.on("pageerror", lambda error: errors.append(str(error)))
        for line in sys.stdin:
            if line.startswith(("http:", "file:")):
                page.goto(line.strip())
                answer = None
            else:
                answer = page.evaluate(line)
            if errors:
                sys.exit("\n".join(errors))
            print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()
