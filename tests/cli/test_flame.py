"""The flame graph's files, and its graph, driven by mouse and keys in headless Chromium."""
import re
from collections import Counter
from xml.etree import ElementTree

from flame_page import PageTest
from profiles import (AWKWARD_NAMES, CROWD, DEMO, number, random_stacks, report_rows,
                      self_and_total, true_stacks, write_profile)
from support import FIXTURES, ScratchTest, reading, unspool

SVG = "{http://www.w3.org/2000/svg}"


class FlameFileTest(ScratchTest):
    def test_same_for_any_jobs(self):
        for kind in "html", "svg":
            pages = {unspool("flame", *reading(CROWD), "--jobs", jobs, "--chunk-size", size,
                             "--format", kind, "-o", "-").stdout
                     for jobs, size in [(1, 1 << 16), (1, 1), (2, 1), (5, 1)]}
            self.assertEqual(len(pages), 1)

    def test_does_not_replace_its_base(self):
        base = write_profile(self.scratch / "base.pb.gz", {("c", "f"): 1})
        now = write_profile(self.scratch / "now.pb.gz", {("c", "f"): 2})
        for command in "flame", "report":
            done = unspool(command, "-i", now, "--base", base, "-o", base, status=2)
            self.assertIn("would replace", done.stderr)

    def test_says_that_it_writes_no_png(self):
        done = unspool("flame", *reading(DEMO), "-o", self.scratch / "a.png")
        self.assertIn("is no PNG file", done.stderr)

    def test_has_a_default_name(self):
        self.assertIn("flame.html", unspool("flame", *reading(DEMO), cwd=self.scratch).stderr)
        self.assertTrue((self.scratch / "flame.html").read_text().startswith("<!DOCTYPE html>"))


class PictureTest(ScratchTest):
    def draw(self, *args, status=0):
        unspool("flame", *args, "-o", self.scratch / "a.SVG", status=status)
        self.picture = ElementTree.parse(self.scratch / "a.SVG").getroot()
        return [(box.findtext(SVG + "title"), box.findall(SVG + "rect"), box.findtext(SVG + "text"))
                for box in self.picture.iter(SVG + "g")]

    def heading(self):
        return "".join(line.text for line in self.picture.findall(SVG + "text"))

    def test_boxes_are_the_true_stacks(self):
        truth, expected = true_stacks(DEMO, "search"), Counter()
        for stack, weight in truth.items():
            for depth in range(1, len(stack) + 1):
                expected[stack[:depth]] += weight
        placed, found = [], {}
        for title, (shape,), _ in self.draw(*reading(DEMO))[1:]:
            name, weight = re.match(r"(\S+) \(([\d,]+) instructions, ", title).groups()
            x, y, width = (float(shape.get(side)) for side in ("x", "y", "width"))
            above = [path for path, left, right, top in placed
                     if top < y and left - 0.05 <= x + width / 2 <= right + 0.7]
            path = (*(above[-1] if above else ()), name)
            placed.append((path, x, x + width, y))
            self.assertAlmostEqual(width, 1180 * number(weight) / truth.total(), delta=0.8)
            if width > 3:
                found[path] = number(weight)
        self.assertLessEqual(found.items(), expected.items())
        self.assertLessEqual({path for path, weight in expected.items()
                              if weight > truth.total() / 200}, set(found))

    def test_names_stay_text(self):
        names = [*AWKWARD_NAMES, "]]>&amp;", "\uffff"]
        profile = write_profile(self.scratch / "<i>&.pb.gz", {(name, name): 1 for name in names},
                                events=[("<e>" + "\udc80" * 400, "<u>")])
        titles = [title for title, _, _ in self.draw("-i", profile)]
        self.assertEqual({element.tag.removeprefix(SVG) for element in self.picture.iter()},
                         {"svg", "pattern", "rect", "g", "title", "text"})
        for shown in AWKWARD_NAMES[0], "]]>&amp;", r"\x1b[31mred", "größe":
            self.assertEqual(sum(title.startswith(f"{shown} (") for title in titles), 2)

    def test_tells_of_doubt_and_of_what_is_missing(self):
        guessed = write_profile(self.scratch / "a.pb.gz", {("c", "f [inferred]"): 1, ("c", "g"): 3},
                                events=[("one", "count")])
        self.assertEqual({text: len(shapes) for _, shapes, text in self.draw("-i", guessed)},
                         {"all": 1, "c": 1, "f": 2, "g": 1})
        self.assertIn("75.00% exact, 25.00% inferred", self.heading())
        self.draw("-i", DEMO / "perf.data", "--time", "0%-50%")
        self.assertRegex(self.heading(), "--time=0%-50%.*gap.*/opt/demo/bin/search")

    def test_base_colours_by_the_size_of_the_change(self):
        base = write_profile(self.scratch / "base.pb.gz",
                             {("c", "big"): 600, ("c", "small"): 100, ("c", "less"): 300})
        now = write_profile(self.scratch / "a.pb.gz",
                            {("c", "big"): 900, ("c", "small"): 200, ("c", "less"): 100})
        boxes = {text: (title, bytes.fromhex(shapes[0].get("fill")[1:]))
                 for title, shapes, text in self.draw("-i", now, "--base", base)}
        redness = {name: red - blue for name, (_, (red, _, blue)) in boxes.items()}
        self.assertTrue(redness["big"] > redness["small"] > 0 > redness["less"], redness)
        self.assertIn("+30.00% of the base", boxes["big"][0])


class GraphTest(PageTest):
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
            for box in filter(lambda box: box["name"], boxes):
                path = tuple(box["path"])
                self.assertEqual(box["weight"], sum(weight for stack, weight in stacks.items()
                                                    if stack[::step][:len(path)] == path))
            self.browser.press("i")

    def test_keyboard(self):
        self.show_stacks({("c", "main", "wide"): 3, ("c", "main", "narrow", "leaf"): 1})
        self.browser.press(*["ArrowDown"] * 4, "ArrowRight")
        self.assertRegex(self.browser.text("status"), r"^narrow\s+Total 1 25.00%")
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
        self.assertEqual(self.browser.text("totals"), "40 bytes of space")
        self.choose("event", 1)
        self.assertEqual(self.browser.text("totals"), "3 cycles")

    def test_kinds_of_frame_look_different(self):
        looks = {}
        guessed = write_profile(self.scratch / "a.pb.gz", {("c", "f [inferred]"): 1})
        for args in (reading(FIXTURES / "pt-kernel"), [*reading(DEMO), "--inline"],
                     ["-i", guessed], [*reading(DEMO), "--max-stack", 2]):
            self.show(*args)
            for box in self.boxes():
                if box["name"] and box["width"] > 12 and len(box["path"]) > 1:
                    looks[box["flags"]] = looks.get(box["flags"]) or frozenset(self.pixels(box))
        plain, kernel, inferred, truncated, inlined = (looks[flag] for flag in (0, 1, 4, 8, 128))
        self.assertEqual(len({plain, kernel, inferred, truncated, inlined}), 5)
        self.assertEqual([len(look) > 1 for look in (plain, inferred, truncated)],
                         [False, True, True])
        (red, _, blue, _), = kernel
        self.assertGreater(blue, red)

    def test_says_why_a_frame_is_doubtful(self):
        cause = "the outer callers come from the LBR of an earlier sample"
        stacks = {("c", "f"): 3, ("c", "f [inferred]"): 1, ("c", "[lost]", "g"): 4}
        given = self.given(stacks, causes={("c", "f [inferred]"): cause})
        self.show("-i", given)
        report = unspool("report", "-i", given).stdout
        remedy = re.search(rf"inferred: {cause}\n.*\n +(\(.*\))", report)[1]
        self.assertIn(f"25.00% inferred: {cause} {remedy}", self.tip(self.box("f")))
        self.assertIn("Callers are missing", self.tip(self.box("[lost]")))
        self.assertEqual(self.browser.text("qualities"),
                         "Stacks: 37.50% exact, 12.50% inferred, 50.00% lost")

    def test_names_stay_text(self):
        self.show_stacks({(name, name): 1 for name in AWKWARD_NAMES}, path="/<b>x")
        names = {name.replace("\udcff", "\ufffd") for name in AWKWARD_NAMES}
        self.assertEqual({box["name"] for box in self.boxes()}, {"all", *names})
        for box in self.boxes():
            self.browser.hover(*box["at"])
            self.assertEqual(self.browser.evaluate("byId('tip').firstChild.textContent"),
                             box["name"])
        self.click("#functions")
        self.assertEqual({(row["name"], row["module"]) for row in self.rows()},
                         {(name, "<b>x") for name in names})
        self.browser.press(*["ArrowDown"] * len(names))
        self.assertEqual(self.browser.evaluate("document.images.length"), 0)

    def test_deep_and_empty_profiles(self):
        self.show_stacks({("c", *["f"] * 16384): 1})
        self.browser.press("3", "2", "1")
        self.browser.evaluate("page.views.graphs.zoom.growTo(Infinity)")
        self.assertEqual(self.browser.evaluate("page.views.graphs.zoom.rows.length"), 16386)
        self.show_stacks({})
        self.assertEqual([box["name"] for box in self.boxes()], ["all"])
        self.assertIn("no samples", self.browser.text("notes"))
        self.browser.press("3", "ArrowDown", "Enter", "s", "2", "Enter", "/", "x", "Enter")
