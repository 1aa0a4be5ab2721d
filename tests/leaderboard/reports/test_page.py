"""The page, in Chromium."""

import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

import leaderboard
from tests.leaderboard.making import right, save_row, save_tasks

MARKUP = "<img src=x onerror=alert(1)></script>"
METHODS = ["gru:units=auto", "bigru", "gru-mean", "rebof", "rebof-feedforward", "mean", MARKUP]
METHODS += [f"filler-{number}" for number in range(25)]
TASKS = "pairs", "buried", "utd-skeleton"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    save_tasks(folder, **{task: task for task in TASKS})
    fields = {"description": "What it does.", "protocol_settings": {"lr": 0.001, "batch_size": 8, "version": 2}}
    for place, method in enumerate(METHODS):
        for task in TASKS:
            save_row(folder, task, method, right(99 - 3 * place, of=100), **fields)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("leaderboard.reports.assemble.FIGURES", {})
        leaderboard.report(folder, out=folder / "report", quiet=True)
    return folder


@pytest.fixture(scope="module")
def chromium():
    if not (driver := shutil.which("chromedriver")):
        pytest.skip("chromedriver is not installed")
    options = webdriver.ChromeOptions()
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync disable-back-forward-cache"
    for flag in flags.split() + ["no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        yield opened


class Page:
    def __init__(self, browser, width):
        self.browser, self.width, self.run = browser, width, browser.execute_script

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def each(self, selector, value):
        return self.run(f"return [...document.querySelectorAll(arguments[0])].map(each => each.{value})", selector)

    def shown(self, section="overall"):
        return self.each(f"#{section}-results > .table tbody tr:not([hidden])", "dataset.name")

    def box(self, selector):
        return self.each(selector, "getBoundingClientRect().toJSON()")[0]

    def click(self, selector):
        self.run("arguments[0].scrollIntoView({block: 'center', inline: 'nearest'})", target := self.find(selector))
        target.click()

    def type(self, text):
        self.find("input").click()
        webdriver.ActionChains(self.browser).send_keys(text).perform()

    def wait(self, condition):
        return WebDriverWait(self.browser, 20, 0.05).until(lambda _: condition())


@pytest.fixture(params=[1200, 390])
def page(request, site, chromium):
    screen = {"width": request.param, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    chromium.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    chromium.get("about:blank")
    chromium.get((site / "report/index.html").as_uri())
    page = Page(chromium, request.param)
    page.wait(lambda: page.each("#compare dd", "textContent") and (page.width > 400 or page.each(".wide", "id")))
    yield page
    assert not chromium.get_log("browser")


def test_the_first_screen_says_what_this_is_who_leads_and_how_to_submit(page):
    header = page.find("header").text
    assert all(text in header for text in ("temporal pooling", "gru:units=auto has the best", "poolbench submit"))
    score = page.box("#overall-results tbody td")
    assert page.find("#overall-results tbody td").text == "99.0"
    assert score["bottom"] < 800 and score["right"] < page.width


def test_it_fits_its_window_and_loads_nothing_else(page):
    assert page.run("return document.documentElement.scrollWidth") <= page.width
    assert page.each("img", "naturalWidth > 0") == [True, True] and MARKUP in page.shown()
    assert not page.run("return performance.getEntriesByType('resource').length")


def test_the_first_click_on_a_heading_puts_the_best_first(page):
    for section, column in (("pairs", 2), ("overall", 3)):  # Accuracy, and rank.
        for expected in (METHODS, METHODS[::-1]):
            page.click(f"#{section}-results thead th:nth-child({column}) button")
            assert page.shown(section) == expected


def test_whole_names_filter_exactly_and_the_filter_survives_back(page):
    page.type("rebof, GRU")
    assert page.shown() == ["gru:units=auto", "rebof"]
    page.browser.get("about:blank")
    page.browser.back()
    page.wait(lambda: page.shown() == ["gru:units=auto", "rebof"])
    page.type(", feedf")
    assert "rebof-feedforward" in page.shown()


def test_no_match_is_said_in_words(page):
    page.type("nothing")
    assert page.find(".no-match").is_displayed() and not page.find("thead").is_displayed()


def test_typing_keeps_the_table_on_the_screen(page):
    page.run("document.querySelector('#buried-results tbody tr:nth-child(9)').scrollIntoView()")
    page.type("rebof")
    row = page.box("#buried-results tr[data-name=rebof]")
    assert page.box("nav")["bottom"] < row["top"] < row["bottom"] < 800


def test_headings_stay_in_view(page):
    page.run("document.querySelector('#overall-results tbody tr:last-child').scrollIntoView({block: 'end'})")
    assert page.box("#overall-results tbody tr")["top"] < page.box("#overall-results th")["top"]
    assert page.box("#overall-results th")["top"] >= page.box("nav")["bottom"] - 1


def test_two_methods_get_the_verdicts_of_compare(page, site):
    for menu, name in zip(page.browser.find_elements("css selector", "select"), (MARKUP, "rebof"), strict=True):
        Select(menu).select_by_visible_text(name)
    overall, *by_task = leaderboard.compare(site, MARKUP, ["rebof"])
    page.wait(lambda: page.find("#compare dd").text == overall)
    assert sorted(page.each("#compare dd", "textContent")[1:]) == by_task
    assert page.each("#compare dt", "textContent") == ["Overall", *TASKS]


def test_a_name_opens_its_details_from_every_table_and_its_commands_can_be_copied(page):
    assert all(page.each("tbody th", "querySelector('a') !== null"))
    page.run("navigator.clipboard.writeText = async (text) => { window.copied = text; }")
    for section, task in (("overall", "pairs"), ("buried", "buried")):
        page.click(f"#{section}-results tr[data-name=mean] a")
        assert "What it does." in page.find("dialog[open]").text
        page.click("dialog[open] details[open] .copy")
        assert page.run("return copied").startswith(f"poolbench bench --method mean --suite toy --tasks {task} ")
        address = page.browser.current_url
        page.click("dialog[open] form button")
        page.wait(lambda: "#" not in page.browser.current_url)
    page.browser.get("about:blank")
    page.browser.get(address)
    assert page.each("dialog[open] h2", "textContent") == ["mean"]


def test_it_follows_a_dark_theme(page):
    brightness = []
    for theme in ("dark", "light"):
        features = [{"name": "prefers-color-scheme", "value": theme}]
        page.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        brightness.append(int(page.find("body").value_of_css_property("background-color")[5:].split(",")[0]))
    assert brightness[0] < 50 and brightness[1] > 200
