"""What the tests of the flame graph's page share: one Chromium, and ways to read the page."""
import unittest

from browser import CHROMIUM, Browser
from profiles import number, write_profile
from support import ScratchTest, unspool


@unittest.skipUnless(CHROMIUM, "chromium is not installed")
class PageTest(ScratchTest):
    @classmethod
    def setUpClass(cls):
        cls.browser = Browser()
        cls.addClassCleanup(cls.browser.close)

    def tearDown(self):
        self.assertEqual(self.browser.seen("Runtime.exceptionThrown"), [])
        requests = self.browser.seen("Network.requestWillBeSent")
        self.assertEqual([sent["type"] for sent in requests][1:], [])

    def show(self, *args, status=0, fragment=""):
        done = unspool("flame", *args, "-o", self.scratch / "flame.html", status=status,
                       cwd=self.scratch)
        self.browser.open(self.scratch / "flame.html", fragment)
        return done

    def given(self, stacks, name="a.pb.gz", **options):
        return write_profile(self.scratch / name, stacks, **options)

    def show_stacks(self, stacks, *args, **options):
        self.show("-i", self.given(stacks, **options), *args)

    def resize(self, width, height):
        self.browser.resize(width, height)
        self.addCleanup(self.browser.resize, 1200, 700)

    def boxes(self, graph="zoom"):
        """What is laid out, row by row, with each middle as a point in the window.

        The graph is "zoom", or one function's "above" or "below". A box that stands for the rest
        of its row has no name.
        """
        return self.browser.evaluate("""(graph => graph.rows.flatMap((row, depth) =>
            row.map(({box, x, width, skip}) => {
                const {left, top, bottom} = graph.canvas.getBoundingClientRect();
                const y = top + graph.yOf(depth) + ROW_HEIGHT / 2;
                return {name: skip === undefined ? box.names.name : null, flags: box.flags,
                        weight: box.weight, width, at: [left + x + width / 2, y],
                        in_sight: y > top && y < bottom,
                        path: box.path.map(key => page.profile.names[key].name)};
            })))""" + f"(page.views.graphs.{graph})")

    def box(self, name, graph="zoom"):
        return next(box for box in self.boxes(graph) if box["name"] == name)

    def pixels(self, box, down=-8):
        """The colours along the box's top, clear of its text."""
        return {tuple(colour) for colour in self.browser.evaluate("""(([x, y], down) => {
            const {canvas} = page.views.graphs.zoom, {left, top} = canvas.getBoundingClientRect();
            return [-4, -3, -2, -1, 0, 1, 2, 3].map(step => [...canvas.getContext("2d")
                .getImageData(x - left + step, y - top + down, 1, 1).data]);
        })""" + f"({box['at']}, {down})")}

    def bounds(self, selector):
        return self.browser.evaluate(
            f"document.querySelector({selector!r}).getBoundingClientRect().toJSON()")

    def click(self, selector):
        box = self.bounds(selector)
        self.browser.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)

    def tip(self, box):
        self.browser.hover(*box["at"])
        return self.browser.text("tip")

    def choose(self, menu, index):
        self.browser.evaluate(f"byId('{menu}').selectedIndex = {index};"
                              f"byId('{menu}').dispatchEvent(new Event('change'))")

    def rows(self):
        """The table, scrolled through to its end: each row's cells by their class."""
        return self.browser.evaluate("""(() => {
            const {scroller, rowHeight} = page.views.table, before = scroller.scrollTop, rows = [];
            for (let top = 0; top < scroller.scrollHeight; top += scroller.clientHeight) {
                scroller.scrollTop = top;
                page.views.table.draw();
                [...byId("rows").children].forEach((row, i) =>
                    rows[Math.floor(scroller.scrollTop / rowHeight) + i] = Object.fromEntries(
                        [...row.children].map(cell => [cell.classList[0], cell.textContent])));
            }
            scroller.scrollTop = before;
            page.views.table.draw();
            return rows;
        })()""")

    def table(self):
        """As in a report's JSON."""
        return [{"function": row["name"], "module": row["module"], "count": number(row["count"]),
                 **{kind: number(row[kind].split()[1]) for kind in ("self", "total")}}
                for row in self.rows()]
