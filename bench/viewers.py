"""Times each step of a user in the two viewers: the page in Chromium, and browse in a terminal."""
import importlib
import os
import pty
import select
import subprocess
import sys
import termios
import time
from collections.abc import Callable
from functools import partial
from statistics import median
from typing import Any

from measure import FEWEST_ROUNDS, Failed, run_once
from recordings import ROOT
from sheet import Table
from sides import Bench

STEP_MILLISECONDS, PAGE_MEGABYTES = 100, 10
SEARCH = "alloc"
DRAWN = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
CONTROLS = "[...document.querySelectorAll('button')].map(button => button.id).filter(Boolean)"
# The screen is taken to be complete when nothing more has come for so long.
QUIET_SECONDS, LOADING_SECONDS = 0.3, 60
KEYS = {"down": "\x1bOB", "page down": "\x1b[6~", "end": "\x1bOF", "home": "\x1bOH", "open": "\r",
        "next view": "\t", "third view": "\t", "fourth view": "\t", "search": f"/{SEARCH}\r"}


def judge(bench: Bench, viewer: str, steps: dict[str, Callable[[], float]]) -> None:
    """Each step gives the seconds that it took."""
    rounds = [[step() for step in steps.values()] for _ in range(FEWEST_ROUNDS)]
    times = {name: 1000 * median(seconds) for name, seconds in zip(steps, zip(*rounds))}
    bench.sheet.note(", ".join(f"{name} {ms:.0f} ms" for name, ms in times.items()))
    slowest = max(times, key=times.__getitem__)
    bench.sheet.tabulate(Table.VIEWERS, viewer, slowest, round(times[slowest]))
    bench.sheet.at_most(f"the slowest step, {slowest},", times[slowest], STEP_MILLISECONDS, " ms")


def until_drawn(browser: Any, action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    browser.call("Runtime.evaluate", expression=DRAWN, awaitPromise=True)
    return time.perf_counter() - start


def page_steps(browser: Any) -> dict[str, Callable[[], object]]:
    """Every button is pressed, so that a new view of the page is measured too."""
    def script(element: str, statement: str) -> Callable[[], object]:
        return partial(browser.evaluate,
                       f"{{ const it = document.getElementById('{element}'); {statement} }}")

    def search(text: str) -> Callable[[], object]:
        return script("search", f"it.value = '{text}'; it.dispatchEvent(new Event('input'))")

    box = browser.evaluate("document.getElementById('graph').getBoundingClientRect().toJSON()")
    point = box["x"] + box["width"] / 2, box["y"] + min(box["height"] / 2, 200)
    buttons = [name for name in browser.evaluate(CONTROLS) if "save" not in name]
    return {"point": partial(browser.hover, *point), "zoom": partial(browser.click, *point),
            "search": search(SEARCH), "end the search": search(""),
            **{f"button `{name}`": script(name, "it.click()") for name in buttons},
            "first button again": script(buttons[0], "it.click()")}


def page(bench: Bench, name: str) -> None:
    path = bench.scratch / "page.html"
    run_once([*bench.command("flame", name, None), "-o", path])
    megabytes = path.stat().st_size / 1e6
    bench.sheet.at_most("size of the page", megabytes, PAGE_MEGABYTES, " MB")
    sys.path.append(str(ROOT / "tests" / "cli"))
    browser = importlib.import_module("browser").Browser()
    try:
        browser.open(path)
        until_drawn(browser, lambda: None)
        judge(bench, f"the page, of {megabytes:.1f} MB",
              {step: partial(until_drawn, browser, action)
               for step, action in page_steps(browser).items()})
        bench.sheet.require("the page threw no exception",
                            not browser.seen("Runtime.exceptionThrown"))
    finally:
        browser.close()


def until_quiet(screen: int, keys: str, patience: float = 1) -> float:
    """The seconds until the last output that the keys cause, or 0 if they cause none."""
    start = last = time.perf_counter()
    os.write(screen, keys.encode())
    while select.select([screen], [], [], QUIET_SECONDS if last > start else patience)[0]:
        os.read(screen, 1 << 16)
        last = time.perf_counter()
    return last - start


def await_screen(screen: int) -> None:
    """Progress may be shown before it. ncurses starts by changing to the alternate screen."""
    shown = b""
    while b"\x1b[?1049h" not in shown:
        if not select.select([screen], [], [], LOADING_SECONDS)[0]:
            raise Failed("browse shows nothing")
        try:
            shown += os.read(screen, 1 << 16)
        except OSError:
            raise Failed(f"browse ended: {shown[-500:].decode(errors='replace')}") from None
    until_quiet(screen, "")


def terminal(bench: Bench, name: str) -> None:
    screen, theirs = pty.openpty()
    termios.tcsetwinsize(screen, (50, 160))
    process = subprocess.Popen(bench.command("browse", name, None), stdin=theirs, stdout=theirs,
                               stderr=theirs, env=os.environ | {"TERM": "xterm-256color"})
    os.close(theirs)
    try:
        await_screen(screen)
        judge(bench, "`browse`",
              {step: partial(until_quiet, screen, keys) for step, keys in KEYS.items()})
    finally:
        process.kill()
        process.wait()
        os.close(screen)
