"""The figures of the flame graph's page are the report's, for whatever the reader selects."""
import json
import os
import re
import shutil
import struct
import subprocess
import time
import unittest

from flame_page import PageTest
from profiles import (CROWD, DEMO, number, random_stacks, report_data, self_and_total,
                      true_stacks)
from support import FIXTURES, ScratchTest, reading, unspool

FIREFOX = shutil.which("firefox-esr")


def rows_of(*args):
    return [{name: row[name] for name in ("function", "module", "self", "total", "count")}
            for row in report_data(*args)["rows"]]


class Figures(PageTest):
    def test_the_table_is_the_report_s_for_a_trace_and_for_samples(self):
        for args in reading(FIXTURES / "pt-kernel"), reading(FIXTURES / "lbr"):
            self.show(*args, fragment="#view=functions")
            heading = unspool("report", *args).stdout.splitlines()[0]
            self.assertEqual(self.browser.text("totals"), heading.split(": ")[1])
            self.assertEqual(self.table(), rows_of(*args))
            for column, key in ("total", "total"), ("count", "calls"):
                self.click(f"#columns .{column}")
                self.assertEqual(self.table(), rows_of(*args, "--sort", key))
            self.click("#columns .name")
            self.click("#columns .name")
            names = [row["name"] for row in self.rows()]
            self.assertEqual(names, sorted(names, reverse=True))

    def test_times_and_waits(self):
        for weight in "time", "wall":
            args = *reading(CROWD), "--weight", weight
            self.show(*args)
            heading = unspool("report", *args).stdout.splitlines()[0]
            self.assertEqual(self.browser.text("totals").replace("µ", "u"), heading.split(": ")[1])
            self.assertEqual(self.box("all")["weight"], report_data(*args)["total"])
        (red, green, blue, _), = self.pixels(self.box("[blocked]"))
        self.assertGreater(green, max(red, blue))

    def test_callers_and_callees_count_recursion_once(self):
        stacks = random_stacks(7, 60, 6)
        self.show_stacks(stacks)
        self.browser.click(*self.box("f2")["at"], button="right")
        split = [(stack[stack.index("f2"):], stack[stack.index("f2")::-1], weight)
                 for stack, weight in stacks.items() if "f2" in stack]
        for side, graph in enumerate(["below", "above"]):
            boxes = [box for box in self.boxes(graph) if box["name"]]
            self.assertGreater(len(boxes), 20)
            for box in boxes:
                path = ("f2", *box["path"])
                self.assertEqual(box["weight"], sum(entry[2] for entry in split
                                                    if entry[side][:len(path)] == path))
        own, total = self_and_total(stacks)["f2"]
        self.assertRegex(self.browser.text("function-figures"), f"Total {total:,} .*Self {own:,} ")

    def test_a_range_of_the_strip_is_that_of_the_time_option(self):
        for args in reading(CROWD), [*reading(CROWD), "--itrace=i200ig"]:
            self.show(*args, fragment="#view=functions")
            whole, strip = self.table(), self.bounds("#activity")
            self.browser.drag(*((strip["x"] + strip["width"] * share, strip["y"] + 5)
                                for share in (0.7, 0.3)))
            start, end = re.search(r"from (\S+) to (\S+) s", self.browser.text("range")).groups()
            times = "--time", f"{start},{float(end) - 1e-9:.9f}"
            self.assertNotEqual(self.table(), whole)
            self.assertEqual(self.table(), rows_of(*args, *times))
            name = self.browser.evaluate("byId('lane-names').children[1].textContent")
            self.click(".lane:nth-child(2)")
            self.assertEqual(self.table(), rows_of(*args, *times, "--tid", name.split("/")[1],
                                                   "--comms", name.split()[0]))
            self.click(".lane:nth-child(2)")
            self.click("#whole")
            self.assertEqual(self.table(), whole)

    def test_without_times_there_is_no_strip(self):
        self.show(*reading(FIXTURES / "bts"))
        self.assertEqual(self.bounds("#strip")["height"], 0)

    def test_saves_a_picture(self):
        self.show(*reading(DEMO))
        self.browser.call("Page.setDownloadBehavior", behavior="allow",
                          downloadPath=str(self.scratch))
        rows = max(len(box["path"]) for box in self.boxes())
        self.click("#save")
        while not any(step["state"] == "completed"
                      for step in self.browser.seen("Page.downloadProgress")):
            self.browser.receive()
        picture = (self.scratch / "flame.png").read_bytes()
        width, height = struct.unpack_from(">II", picture, 16)
        self.assertEqual(picture[1:4], b"PNG")
        self.assertGreater(width, self.box("all")["width"])
        self.assertGreater(height, 20 * rows)
        self.assertGreater(len(picture), 10_000, "a blank picture packs to less")


class Source(PageTest):
    RECORDED = "tests/fixtures/sources/search.c"

    def show_source(self, function, *args):
        done = self.show(*args, "--source", fragment="#view=functions&source=1")
        self.browser.press("/", *f"/^{function}$/", "Enter")
        rows = self.browser.evaluate("""[...document.querySelectorAll("#source tr")].map(row =>
            [...row.children].map(cell => cell.title || cell.textContent))""")
        return done, rows[0][-1], {int(line): (number(own or "0"), number(total or "0"), text)
                                   for own, total, line, text in rows[1:]}

    def with_source(self, text):
        """The copy is dated before any binary."""
        copy = self.scratch / "search.c"
        copy.write_text(text, newline="")
        os.utime(copy, (0, 0))
        return "--source-map", f"tests/fixtures/sources={self.scratch}"

    def test_lines_have_the_report_s_weights_and_their_own_text(self):
        texts = [f"{text} </script><img src=x> {index}" for index, text in
                 enumerate((FIXTURES / "sources/search.c").read_text().splitlines())]
        args = reading(DEMO)
        _, heading, lines = self.show_source("merge_sort", *args,
                                             *self.with_source("\r\n".join(texts)))
        self.assertEqual(heading, self.RECORDED)
        self.assertEqual({line: (own, total) for line, (own, total, _) in lines.items() if total},
                         {row["line"]: (row["self"], row["total"])
                          for row in report_data(*args, "--sort", "sym,srcline")["rows"]
                          if row["function"] == "merge_sort"})
        self.assertEqual([text for _, _, text in lines.values()], texts[min(lines) - 1:max(lines)])
        self.assertEqual(self.browser.evaluate("document.images.length"), 0)
        self.assertNotIn("merge_sort(", unspool("flame", *args, "-o", "-").stdout)

    def test_a_missing_file_is_named_and_its_lines_keep_their_weights(self):
        done, heading, lines = self.show_source("merge", *reading(DEMO))
        self.assertEqual(heading, f"{self.RECORDED} (not found)")
        self.assertEqual(lines[161], (111054, 178855, ""))
        self.assertIn("search.c", done.stderr)
        self.assertIn("search.c", self.browser.text("notes"))

    def test_a_file_that_is_newer_than_its_binary_is_marked(self):
        mapping = self.with_source("int edited;\n")
        os.utime(self.scratch / "search.c", (time.time() + 60,) * 2)
        _, heading, _ = self.show_source("merge", *reading(DEMO), *mapping)
        self.assertEqual(heading, f"{self.RECORDED} (may have changed)")
        self.assertIn("is newer than its binary", self.browser.text("notes"))


@unittest.skipUnless(FIREFOX, "firefox-esr is not installed")
class Firefox(ScratchTest):
    """A script that is added to the page does the clicking, and prints what it then sees."""

    SETTINGS = {"browser.dom.window.dump.enabled": True, "network.dns.disabled": True,
                "network.proxy.type": 0, "network.trr.mode": 5,
                "network.captive-portal-service.enabled": False,
                "network.connectivity-service.enabled": False}
    SCRIPT = """<script>loaded.then(() => {
        const graph = page.views.graphs.zoom, {left, top} = graph.canvas.getBoundingClientRect();
        const find = () => graph.rows.flat().find(({box}) => box.names.name === "answer_queries");
        const {box, x, width} = find();
        graph.canvas.dispatchEvent(new MouseEvent("click",
            {clientX: left + x + width / 2, clientY: top + graph.yOf(box.depth) + 9}));
        return [width / graph.width, find().width / graph.width, byId("status").innerText,
            graph.canvas.getContext("2d").getImageData(9, graph.yOf(box.depth) + 1, 1, 1).data[3]];
    }).catch(String).then(seen => dump(`seen ${JSON.stringify(seen)}\\n`))</script>"""

    def test_loads_and_zooms(self):
        page, settings = self.scratch / "flame.html", self.scratch / "user.js"
        page.write_text(unspool("flame", *reading(DEMO), "-o", "-").stdout + self.SCRIPT)
        settings.write_text("".join(f'user_pref("{name}", {json.dumps(value)});\n'
                                    for name, value in self.SETTINGS.items()))
        command = ["timeout", "120", FIREFOX, "--headless", "--offline", "--no-remote",
                   "--profile", self.scratch, page.as_uri()]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True,
                              env={"HOME": self.scratch, "PATH": "/usr/bin:/bin"}) as firefox:
            seen = next((line[5:] for line in firefox.stdout if line.startswith("seen ")), "null")
            firefox.terminate()
            firefox.stdout.read()  # until its other processes have gone too
        self.assertIsInstance(json.loads(seen), list)
        before, after, status, opacity = json.loads(seen)
        truth = true_stacks(DEMO, "search")
        total = self_and_total(truth)["answer_queries"][1]
        self.assertAlmostEqual(before, total / truth.total())
        self.assertEqual((after, opacity), (1, 255))
        self.assertRegex(status, rf"^answer_queries\s+Total {total:,} ")
