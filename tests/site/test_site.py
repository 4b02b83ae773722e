"""The site works in a real browser, offline and on a phone."""

import json
import re
from importlib import import_module
from pathlib import Path
from urllib.parse import unquote, urldefrag

import pytest
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.wait import WebDriverWait

PHONE, DESKTOP = (360, 740), (1400, 1000)
EXAMPLES = sorted(path.stem for path in (Path(__file__).parents[2] / "examples" / "gallery").glob("*.py"))
SURVEY = """
const all = selector => [...document.querySelectorAll(selector)];
const scrolls = node => node === document.documentElement || getComputedStyle(node).overflowX !== "visible";
return {
    links: all("a[href]").map(link => link.href),
    anchors: all("[id]").map(node => node.id),
    pictures: all("article img").map(image => [image.src, image.naturalWidth]),
    too_wide: all("html, article, article *")
        .filter(node => node.clientWidth > 1 && node.scrollWidth > node.clientWidth + 1 && scrolls(node))
        .map(node => node.outerHTML.slice(0, 120)),
};
"""


def resize(browser, size):
    metrics = {"width": size[0], "height": size[1], "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)


def requests_so_far(browser):
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    return {event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"}


@pytest.fixture(scope="module")
def pages(site, address, browser):
    """What a phone finds on each page, by its path."""
    resize(browser, PHONE)
    requests_so_far(browser)  # the browser's own first page
    found = {}
    for file in sorted(site.rglob("*.html")):
        path = file.relative_to(site).as_posix()
        if not path.startswith("_static/"):
            browser.get(address + path)
            found[path] = browser.execute_script(SURVEY)
            found[path] |= {"requests": requests_so_far(browser), "errors": browser.get_log("browser")}
    return found


def test_every_public_function_has_a_page(pages):
    for module in "fastpool", "fastpool.ndimage", "fastpool.quantized", "fastpool.torch", "fastpool.xarray":
        for name in import_module(module).__all__:
            assert f"{module}.{name}" in pages[f"reference/generated/{module}.{name}.html"]["anchors"]


def test_no_link_is_broken(pages, site, address):
    links = {link for page in pages.values() for link in page["links"]}
    assert len(links) > len(pages)
    for link in links:
        path, anchor = map(unquote, urldefrag(link.removeprefix(address)))
        assert (site / path).is_file(), link
        assert not anchor or anchor in pages[path]["anchors"], link


def test_every_picture_loads(pages):
    assert [source for page in pages.values() for source, width in page["pictures"] if not width] == []
    thumbnails = [source for source, _ in pages["gallery/index.html"]["pictures"]]
    assert len(thumbnails) == len(EXAMPLES) >= 10
    for example in EXAMPLES:
        assert any(example in source and width > 600 for source, width in pages[f"gallery/{example}.html"]["pictures"])


def test_nothing_is_fetched_from_outside(pages, address):
    requests = {url for page in pages.values() for url in page["requests"]}
    assert address + "index.html" in requests
    assert [url for url in requests if not url.startswith((address, "data:"))] == []


def test_no_script_or_request_fails(pages):
    assert {path: page["errors"] for path, page in pages.items() if page["errors"]} == {}


def test_a_phone_needs_no_sideways_scrolling(pages):
    assert {path: page["too_wide"] for path, page in pages.items() if page["too_wide"]} == {}


@pytest.mark.parametrize(
    ("words", "path"),
    [("rolling_pool", "reference/generated/fastpool.rolling_pool.html"), ("pandas", "coming-from/pandas.html")],
)
def test_search_puts_the_page_first(browser, address, screenshots, words, path):
    resize(browser, DESKTOP)
    browser.get(address + "search.html")
    browser.find_element(By.CSS_SELECTOR, "main input[name=q]").send_keys(words, Keys.ENTER)
    first = WebDriverWait(browser, 30).until(lambda _: browser.find_element(By.CSS_SELECTOR, "ul.search li a"))
    assert browser.save_screenshot(screenshots / f"search-{words}.png")
    first.click()
    WebDriverWait(browser, 30).until(lambda _: browser.current_url.startswith(address + path))
    assert words in browser.find_element(By.TAG_NAME, "h1").text


@pytest.mark.parametrize("size", [PHONE, DESKTOP], ids=["phone", "desktop"])
@pytest.mark.parametrize(
    "page", ["index", "guide/boxes", "gallery/index", "coming-from/pandas", "reference/generated/fastpool.pool"]
)
def test_a_page_opens_with_its_title_in_view(browser, address, screenshots, size, page):
    resize(browser, size)
    browser.get(f"{address}{page}.html")
    title = browser.find_element(By.TAG_NAME, "h1")
    assert title.is_displayed() and title.rect["y"] < size[1] / 2
    name = re.sub(r"\W", "-", page)
    assert browser.save_screenshot(screenshots / f"{name}-{size[0]}.png")
