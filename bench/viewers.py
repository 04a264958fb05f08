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
DOWN, PAGE_DOWN, END, HOME = "\x1bOB", "\x1b[6~", "\x1bOF", "\x1bOH"
KEYS = {"down": DOWN, "page down": PAGE_DOWN, "end": END, "sort": "s", "home": HOME,
        "callers of the heaviest": "\r", "flame graph": "3", "deepest box": END, "zoom": "\r",
        "zoom out": "\x7f", "threads": "t", "one thread": DOWN + "\r", "warnings": "w",
        "table": "1", "search": f"/{SEARCH}\r", "callers of a match": "2", "flame again": "3",
        "next match": "n"}
# The views that read the trace again, with their keys and a word of what they end up showing.
PASSES = {"source": ("4", b"Line"), "slow calls": ("5", b"Median")}
KEYS_AFTER = {"table again": "1", "another function": DOWN, "its source": "4"}


def judge(bench: Bench, viewer: str, rounds: list[dict[str, float]]) -> None:
    """Each round gives the seconds that each step took."""
    times = {name: 1000 * median(steps[name] for steps in rounds) for name in rounds[0]}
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
        steps = page_steps(browser)
        judge(bench, f"the page, of {megabytes:.1f} MB",
              [{step: until_drawn(browser, action) for step, action in steps.items()}
               for _ in range(FEWEST_ROUNDS)])
        bench.sheet.require("the page threw no exception",
                            not browser.seen("Runtime.exceptionThrown"))
    finally:
        browser.close()


def until_quiet(screen: int, keys: str) -> float:
    """The seconds until the last output that the keys cause, or 0 if they cause none."""
    start = last = time.perf_counter()
    os.write(screen, keys.encode())
    while select.select([screen], [], [], QUIET_SECONDS if last > start else 1)[0]:
        os.read(screen, 1 << 16)
        last = time.perf_counter()
    return last - start


def until_shown(screen: int, keys: str, word: bytes) -> tuple[float, float]:
    """The seconds until the first output, which shows the progress, and until the word."""
    start, times, shown = time.perf_counter(), [], b""
    os.write(screen, keys.encode())
    while word not in shown:
        if not select.select([screen], [], [], LOADING_SECONDS)[0]:
            raise Failed(f"browse does not show {word.decode()}")
        try:
            shown += os.read(screen, 1 << 16)
        except OSError:
            raise Failed(f"browse ended: {shown[-500:].decode(errors='replace')}") from None
        times.append(time.perf_counter() - start)
    until_quiet(screen, "")
    return times[0], times[-1]


def browse_once(bench: Bench, name: str) -> tuple[dict[str, float], dict[str, float]]:
    """The seconds of each step and of each pass. In a new process, no step finds its work done."""
    screen, theirs = pty.openpty()
    termios.tcsetwinsize(screen, (50, 160))
    process = subprocess.Popen(bench.command("browse", name, None), stdin=theirs, stdout=theirs,
                               stderr=theirs, env=os.environ | {"TERM": "xterm-256color"})
    os.close(theirs)
    try:
        until_shown(screen, "", b"quit")
        steps, passes = {step: until_quiet(screen, keys) for step, keys in KEYS.items()}, {}
        for view, (keys, word) in PASSES.items():
            steps[f"progress of {view}"], passes[view] = until_shown(screen, keys, word)
        steps |= {step: until_quiet(screen, keys) for step, keys in KEYS_AFTER.items()}
        return steps, passes
    finally:
        process.kill()
        process.wait()
        os.close(screen)


def terminal(bench: Bench, name: str) -> None:
    rounds = [browse_once(bench, name) for _ in range(FEWEST_ROUNDS)]
    judge(bench, "`browse`", [steps for steps, _ in rounds])
    for view in PASSES:
        milliseconds = round(1000 * median(passes[view] for _, passes in rounds))
        bench.sheet.note(f"{view}, which reads the trace again: {milliseconds} ms")
        bench.sheet.tabulate(Table.VIEWERS, "`browse`, reading the trace again", view, milliseconds)
