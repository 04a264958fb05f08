"""The flame graph, driven by mouse and keys in headless Chromium."""
import unittest

from browser import CHROMIUM, Browser
from profiles import (AWKWARD_NAMES, CROWD, DEMO, number, random_stacks, report_rows,
                      self_and_total, true_stacks, write_profile)
from support import FIXTURES, ScratchTest, reading, unspool


class FlameFileTest(ScratchTest):
    def test_same_for_any_jobs(self):
        pages = {unspool("flame", *reading(CROWD), "--jobs", jobs, "--chunk-size", 1,
                         "-o", "-").stdout for jobs in (1, 2, 5)}
        self.assertEqual(len(pages), 1)

    def test_does_not_replace_its_base(self):
        base = write_profile(self.scratch / "base.pb.gz", {("c", "f"): 1})
        now = write_profile(self.scratch / "now.pb.gz", {("c", "f"): 2})
        for command in "flame", "report":
            done = unspool(command, "-i", now, "--base", base, "-o", base, status=2)
            self.assertIn("would replace", done.stderr)

    def test_has_a_default_name(self):
        self.assertIn("flame.html", unspool("flame", *reading(DEMO), cwd=self.scratch).stderr)
        self.assertTrue((self.scratch / "flame.html").read_text().startswith("<!DOCTYPE html>"))


@unittest.skipUnless(CHROMIUM, "chromium is not installed")
class FlameViewTest(ScratchTest):
    @classmethod
    def setUpClass(cls):
        cls.browser = Browser()
        cls.addClassCleanup(cls.browser.close)

    def tearDown(self):
        self.assertEqual(self.browser.seen("Runtime.exceptionThrown"), [])
        requests = self.browser.seen("Network.requestWillBeSent")
        self.assertEqual([sent["type"] for sent in requests], ["Document"])

    def show(self, *args):
        unspool("flame", *args, "-o", self.scratch / "flame.html")
        self.browser.open(self.scratch / "flame.html")

    def show_stacks(self, stacks, *args, **options):
        self.show("-i", write_profile(self.scratch / "a.pb.gz", stacks, **options), *args)

    def boxes(self):
        """What is laid out, from the top down, with each middle as a point in the window."""
        return self.browser.evaluate("""page.graph.rows.flat().map(({box, x, width}) => {
            const {left, top} = page.graph.canvas.getBoundingClientRect(), path = [];
            for (let at = box; at.parent; at = at.parent) path.unshift(at.frame.name);
            return {name: box.frame.name, flags: box.frame.flags, weight: box.weight, path, width,
                    at: [left + x + width / 2, top + (box.depth + 0.5) * ROW_HEIGHT]};
        })""")

    def box(self, name):
        return next(box for box in self.boxes() if box["name"] == name)

    def pixels(self, box):
        """The colours along the box's top, clear of its text."""
        return {tuple(colour) for colour in self.browser.evaluate("""(([x, y]) => {
            const {left, top} = page.graph.canvas.getBoundingClientRect();
            return [-4, -3, -2, -1, 0, 1, 2, 3].map(step =>
                [...page.graph.pen.getImageData(x - left + step, y - top - 8, 1, 1).data]);
        })""" + f"({box['at']})")}

    def choose(self, menu, index):
        self.browser.evaluate(f"byId('{menu}').selectedIndex = {index};"
                              f"byId('{menu}').dispatchEvent(new Event('change'))")

    def test_loads_hovers_zooms_and_searches(self):
        self.show(*reading(DEMO))
        truth = true_stacks(DEMO, "search")
        sums, whole = self_and_total(truth), self.box("all")["width"]
        self.assertIn(f"{truth.total():,} instructions", self.browser.text("totals"))

        own, total = sums["answer_queries"]
        box = self.box("answer_queries")
        self.assertAlmostEqual(box["width"] / whole, total / truth.total())
        self.browser.hover(*box["at"])
        self.assertRegex(self.browser.text("tip"), rf"Total\s+{total:,}\s.*\sSelf\s+{own:,}\s")
        self.browser.click(*box["at"])
        self.assertEqual(self.box("answer_queries")["width"], whole)

        before = self.pixels(self.box("best_score"))
        self.browser.press("/", *"BEST_s")
        self.assertEqual(self.browser.text("matched"),
                         f"{sums['best_score'][1] / truth.total():.2%}")
        self.assertNotEqual(self.pixels(self.box("best_score")), before)
        self.browser.press("Escape", "/", *"/^merge$/")
        self.assertEqual(self.browser.text("matched"), f"{sums['merge'][1] / truth.total():.2%}")
        self.browser.press("Escape", "Escape")
        self.assertEqual(self.box("answer_queries"), box)

    def test_every_box_has_its_weight_in_both_directions(self):
        stacks = random_stacks(4, 120)
        self.show_stacks(stacks)
        for step in 1, -1:
            boxes = self.boxes()
            self.assertGreater(len(boxes), 200)
            for box in boxes:
                path = tuple(box["path"])
                self.assertEqual(box["weight"], sum(weight for stack, weight in stacks.items()
                                                    if stack[::step][:len(path)] == path))
            self.browser.press("i")

    def test_keyboard(self):
        self.show_stacks({("c", "main", "wide"): 3, ("c", "main", "narrow", "leaf"): 1})
        self.browser.press(*["ArrowDown"] * 4, "ArrowRight")
        self.assertRegex(self.browser.text("status"), "^narrow .* Total 1 25.00%")
        self.browser.press("Enter")
        self.assertEqual([box["name"] for box in self.boxes()],
                         ["all", "c", "main", "narrow", "leaf"])
        self.browser.press("Backspace")
        self.assertIn("wide", [box["name"] for box in self.boxes()])

        background = "getComputedStyle(document.body).backgroundColor"
        before = self.browser.evaluate(background), self.pixels(self.box("wide"))
        self.browser.press("t")
        self.assertNotEqual(self.browser.evaluate(background), before[0])
        self.assertNotEqual(self.pixels(self.box("wide")), before[1])

    def test_thread_filter(self):
        self.show(*reading(CROWD))
        entries = self.browser.evaluate("[...byId('thread').options].map(option => option.text)")
        weights = {row[-1]: number(row[1]) for key in ("thread", "command")
                   for row in report_rows(*reading(CROWD), "--sort", key)}
        names = [entry.rsplit(" ", 1)[0].strip() for entry in entries[1:]]
        self.assertLessEqual({"sorter", "crowd", "crowd 4100/4100"}, set(names))
        for index, name in enumerate(names, 1):
            self.choose("thread", index)
            self.assertEqual(self.box("all")["weight"], weights[name])

    def test_events_stay_apart(self):
        self.show_stacks({("c", "f"): (3, 40)}, events=[("cycles", "count"), ("space", "bytes")])
        self.assertEqual(self.browser.text("totals"), "3 cycles")
        self.choose("event", 1)
        self.assertEqual(self.browser.text("totals"), "40 bytes of space")

    def test_kinds_of_frame_look_different(self):
        looks = {}
        guessed = write_profile(self.scratch / "a.pb.gz", {("c", "f [inferred]"): 1})
        for args in (reading(FIXTURES / "pt-kernel"), [*reading(DEMO), "--inline"],
                     ["-i", guessed], [*reading(DEMO), "--max-stack", 2]):
            self.show(*args)
            for box in self.boxes():
                if box["width"] > 12 and len(box["path"]) > 1 and box["flags"] not in looks:
                    looks[box["flags"]] = frozenset(self.pixels(box))
        plain, kernel, inferred, truncated, inlined = (looks[flag] for flag in (0, 1, 4, 8, 128))
        self.assertEqual(len({plain, kernel, inferred, truncated, inlined}), 5)
        self.assertEqual([len(look) > 1 for look in (plain, inferred, truncated)],
                         [False, True, True])
        (red, _, blue, _), = kernel
        self.assertGreater(blue, red)

    def test_base_colours_by_change(self):
        base = write_profile(self.scratch / "base.pb.gz", {("c", "gone"): 30, ("c", "grew"): 20},
                             build_id="01")
        self.show_stacks({("c", "grew"): 50}, "--base", base)
        for name, is_red in ("grew", True), ("gone", False):
            (red, _, blue, _), = self.pixels(self.box(name))
            self.assertEqual(red > blue, is_red)
        self.browser.hover(*self.box("grew")["at"])
        self.assertRegex(self.browser.text("tip"), r"Change\s+\+30\s+\+150.00%")

    def test_names_stay_text(self):
        self.show_stacks({(name, name): 1 for name in AWKWARD_NAMES}, path="/<b>x")
        names = {name.replace("\udcff", "\ufffd") for name in AWKWARD_NAMES}
        self.assertEqual({box["name"] for box in self.boxes()}, {"all", *names})
        for box in self.boxes():
            self.browser.hover(*box["at"])
            self.assertEqual(self.browser.evaluate("byId('tip').firstChild.textContent"),
                             box["name"])
            self.assertEqual(self.browser.evaluate("document.images.length"), 0)

    def test_deep_and_empty_profiles(self):
        self.show_stacks({("c", *["f"] * 16384): 1})
        self.assertEqual(self.browser.evaluate("page.graph.rows.length"), 16386)
        self.show_stacks({})
        self.assertEqual([box["name"] for box in self.boxes()], ["all"])
