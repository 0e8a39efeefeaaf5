from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.programs import need_program


@contextmanager
def chromium():
    program = need_program("chromium", "chromium-browser", "google-chrome")
    quiet = [
        "--disable-background-networking",
        "--no-sandbox",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=quiet)
        yield browser
        browser.close()


@contextmanager
def watched_page(browser, own_prefix):
    """Fails on a console error, a dialog, or a request to anywhere else. An expected refusal is no error."""
    page, troubles = browser.new_page(), []
    page.on(
        "console",
        lambda line: line.type == "error" and "status of 40" not in line.text and troubles.append(line.text),
    )
    page.on("pageerror", troubles.append)
    page.on("dialog", lambda dialog: (troubles.append("a script ran"), dialog.dismiss()))
    page.on("request", lambda request: request.url.startswith(own_prefix) or troubles.append(request.url))
    yield page
    page.close()
    assert troubles == []
