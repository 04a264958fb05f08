"""Finding one's way in the flame graph's page, in headless Chromium, and not being misled there."""
import gzip
import re

from flame_page import PageTest
from profiles import CROWD, DEMO, encode_profile, message, report_rows
from support import FIXTURES, reading, unspool


class Warnings(PageTest):
    def assert_tells_what_report_does(self, *args, status=0):
        report = unspool("report", *args, status=status)
        self.show(*args, status=status)
        told = re.findall(r"^unspool: (?:warning: )?(.*)", report.stderr, re.M)
        told += re.findall(r"^ +(\d.* (?:in the trace|stopped short): .*)", report.stdout, re.M)
        self.assertTrue(told)
        for line in told:
            self.assertIn(line, self.browser.text("notes"))
        self.assertGreater(self.bounds("#notes")["height"], 16)

    def test_missing_binaries_and_gaps(self):
        self.assert_tells_what_report_does("-i", DEMO / "perf.data")
        self.assertRegex(self.browser.text("notes"), r"(?s)gaps in the trace.*/demo/bin/search")

    def test_short_stacks(self):
        self.assert_tells_what_report_does(*reading(FIXTURES / "lbr"))
        self.assertEqual(self.browser.text("qualities"), "Stacks: 52.34% exact, 47.66% truncated")

    def test_a_cut_file(self):
        cut, whole = self.scratch / "cut.data", (CROWD / "perf.data").read_bytes()
        cut.write_bytes(whole[:len(whole) // 2])
        self.assert_tells_what_report_does("-i", cut, "--symfs", CROWD / "symfs", status=3)

    def test_filters(self):
        self.show(*reading(DEMO))
        self.assertEqual(self.bounds("#notes")["height"], 0)
        self.show(*reading(DEMO), "--tim", "10%/2", "--hide", "stem", "-j", 1)
        self.assertEqual(self.browser.text("notes"), "made with --time=10%/2 --hide=stem")
        self.assert_tells_what_report_does(*reading(DEMO), "--time", "1,2")


class Callers(PageTest):
    def test_a_function_s_callers_weigh_the_work_below_it_too(self):
        given = self.given({("c", "main", "read", "memmove"): 30, ("c", "main", "own"): 5,
                            ("c", "main", "grow", "memmove"): 10,
                            ("c", "main", "grow", "memmove", "fault"): 55})
        self.show("-i", given)
        self.click("#callers")
        self.assertRegex(self.tip(self.box("memmove")), r"Self\s+40\s")
        self.assertNotIn("Self", self.tip(self.box("read")))
        self.browser.click(*self.box("memmove")["at"])
        tree = report_rows("-i", given, "--focus", "memmove", "--percent-limit", 0, part=2)
        expected = {row[-1].split()[-1]: int(row[1]) for row in tree}
        self.assertEqual([expected[name] for name in ("memmove", "grow", "read")], [95, 65, 30])
        for name in "memmove", "grow", "read":
            self.assertEqual(self.box(name, "above")["weight"], expected[name])
        self.assertRegex(self.tip(self.box("grow", "above")), r"Through this caller\s+65\s+65.00%")
        heights = [self.box(*place)["at"][1] for place in
                   [("grow", "above"), ("memmove", "above"), ("fault", "below")]]
        self.assertEqual(heights, sorted(heights))

    def test_a_function_both_inlined_and_called_is_one_box(self):
        # Location 4 is function 3, which is `both`, inlined into function 1.
        inlined = message(
            (4, message((1, 4), (2, 1), (4, message((1, 3))), (4, message((1, 1))))),
            (2, message((1, 4), (2, 3))))
        given = self.scratch / "a.pb.gz"
        given.write_bytes(gzip.compress(
            encode_profile({("c", "main"): 0, ("c", "main", "other"): 4, ("c", "main", "both"): 2})
            + inlined))
        self.show("-i", given, fragment="#view=callers")
        self.assertEqual(self.browser.evaluate(
            "page.profile.frames.filter(frame => frame.flags & INLINED).length"), 1)
        self.assertEqual([(box["name"], box["weight"]) for box in self.boxes()
                          if len(box["path"]) == 1], [("both", 5), ("other", 4)])

    def test_every_function_can_be_reached(self):
        names = [f"f{i}" for i in range(2000)]
        self.show_stacks({("c", name): 10**6 // (i + 1) for i, name in enumerate(names)})
        self.click("#callers")
        seen = set()
        for _ in range(12):
            row = [box for box in self.boxes() if len(box["path"]) == (box["name"] is not None)]
            seen |= {box["name"] for box in row}
            if row[-1]["name"]:
                break
            self.assertIn("more", self.tip(row[-1]))
            self.browser.click(*row[-1]["at"])
        self.assertEqual(seen - {None}, set(names))
        self.click("#functions")
        self.browser.press("End")
        self.assertEqual(self.browser.text("function-name"), names[-1])


class Finding(PageTest):
    def view(self):
        return [self.browser.evaluate("[byId('search').value, byId('thread').selectedIndex]"),
                self.browser.text("totals"), self.browser.text("matched"),
                [(box["name"], box["weight"]) for box in self.boxes()]]

    def test_reloading_and_going_back_keep_the_view(self):
        self.show(*reading(CROWD))
        views = [self.view()]
        for step in (lambda: self.choose("thread", 1),
                     lambda: self.browser.click(*self.box("sort_numbers")["at"]),
                     lambda: self.browser.press("/", *"comp")):
            step()
            self.assertNotIn(self.view(), views)
            views.append(self.view())
        self.browser.reload()
        self.assertEqual(self.view(), views[-1])
        self.browser.load("Page.navigate", url="about:blank")
        history = self.browser.call("Page.getNavigationHistory")
        self.browser.call("Page.navigateToHistoryEntry",
                          entryId=history["entries"][history["currentIndex"] - 1]["id"])
        while self.browser.evaluate("location.protocol") != "file:" or not self.browser.evaluate(
                "window.loaded?.then(() => true)"):
            pass
        for view in reversed(views[1:]):
            self.assertEqual(self.view(), view)
            self.browser.go_back()
        self.assertEqual(self.view(), views[0])
        self.browser.events.clear()

    def test_a_url_of_another_profile_shows_the_default(self):
        self.show(*reading(DEMO))
        usual = self.view()
        self.browser.open(self.scratch / "flame.html", "#view=x&event=x&thread=9/9&range=x&sort=x"
                          "&function=99999&zoom=99999.1_77&source=1")
        self.assertEqual(self.view(), usual)

    def test_a_search_lists_its_matches_and_leads_to_each(self):
        stacks = {("c", "main", f"part{i}", f"malloc{i}"): i + 1 for i in range(15)}
        self.show_stacks({**stacks, ("c", "main", "wide"): 10**6, ("daemon", "idle"): 10**5},
                         path="/lib/libheap.so")
        self.browser.press("/", *"malloc")
        self.assertEqual([row["name"] for row in self.rows()],
                         [f"malloc{i}" for i in reversed(range(15))])
        left = {"at": [self.bounds("#graph")["x"] + 4, self.box("main")["at"][1]]}
        self.assertGreater(len(self.pixels(left, 7)), len(self.pixels(left)), "main is underlined")
        for i in 14, 13:
            self.browser.press("Enter")
            self.assertGreater(self.box(f"malloc{i}")["width"], 500)
        self.click("#rows .row:nth-child(5)")
        self.assertTrue(self.box("malloc10")["in_sight"])
        self.browser.press("/", *"LIBHEAP")
        self.assertEqual((len(self.rows()), self.browser.text("matched")), (33, "100.00%"))
        self.browser.press("Escape", "/", *"daem")
        self.assertEqual([(row["name"], row["module"], row["total"]) for row in self.rows()],
                         [("daemon", "command", "9.09% 100,000")])

    def test_zooming_to_a_deep_box_shows_its_callees(self):
        deep = ("c", *(f"f{i}" for i in range(80)))
        self.show_stacks({(*deep, "left", "leaf"): 2, (*deep, "right"): 1})
        self.browser.press(*["ArrowDown"] * 82, "Enter")
        for _ in range(2):
            in_sight = [box["name"] for box in self.boxes() if box["in_sight"]]
            self.assertEqual(in_sight, ["f76", "f77", "f78", "f79", "left", "right", "leaf"])
            self.browser.reload()

    def test_enter_after_a_button_zooms(self):
        self.show_stacks({("c", "main", "wide"): 3, ("c", "main", "narrow"): 1})
        self.click("#scheme")
        dark = self.browser.evaluate("page.palette.isDark")
        self.browser.press(*["ArrowDown"] * 4, "Enter")
        self.assertEqual(self.browser.evaluate("page.palette.isDark"), dark)
        self.assertNotIn("narrow", [box["name"] for box in self.boxes()])

    def test_no_figure_is_cut_off_in_a_small_window(self):
        name = "void ns::Table<" + "std::basic_string<char>, " * 30 + "int>::insert(int)"
        self.resize(400, 700)
        self.show_stacks({("c", name): 12_345_678_901, ("c", "g"): 1}, events=[("cycles", "count")])
        self.browser.press(*["ArrowDown"] * 3)
        self.tip(self.box(name))
        for selector in "#totals, #status .figure, #tip td", ".share, .amount, #function .figure":
            edges = self.browser.evaluate(f"""[...document.querySelectorAll("{selector}")]
            .map(e => {{
                const {{left, right, bottom}} = e.getBoundingClientRect();
                return left >= 0 && right > left && right <= 400 && bottom <= innerHeight &&
                    e.scrollWidth <= e.clientWidth || e.textContent; }})""")
            self.assertEqual(set(edges), {True})
            self.assertEqual(self.browser.evaluate("document.body.scrollWidth"), 400)
            self.browser.press("f")
        self.assertEqual(self.rows()[0]["name"], "ns::Table<…>::insert")


class Base(PageTest):
    def test_the_largest_change_stands_out_with_the_report_s_figure(self):
        base = self.given({("old", "big"): 600, ("old", "small"): 40, ("old", "gone"): 160,
                           ("old", "same"): 200}, "base.pb.gz", path="/bin/old", build_id="01")
        now = self.given({("new", "big"): 900, ("new", "small"): 120,
                          ("new", "same [inferred]"): 200}, path="/bin/new")
        for options in [], ["--normalise"]:
            self.show("-i", now, "--base", base, *options)
            rows = report_rows("-i", now, "--base", base, *options)
            self.assertRegex(self.browser.text("status"),
                             rf"Largest change\s+{rows[0][-1]}\s.*{re.escape(rows[0][0])}")
            for share, change, *_, name in rows:
                self.assertRegex(self.tip(self.box(name)),
                                 rf"Change\s+{re.escape(change)}\s+{re.escape(share)}")
            self.click("#functions")
            self.assertEqual([(row["self"], row["name"]) for row in self.rows()],
                             [(f"{row[0]} {row[1]}", row[-1]) for row in rows])
        self.show("-i", now, "--base", base)
        redness = {}
        for name in "big", "small", "gone":
            (red, _, blue, _), = self.pixels(self.box(name))
            redness[name] = red - blue
        self.assertTrue(redness["big"] > redness["small"] > 0 > redness["gone"], redness)
        self.assertEqual([box["name"] for box in self.boxes() if len(box["path"]) == 1], ["new"])
        self.assertGreater(len(self.pixels(self.box("same"))), 1, "it is hatched")
        self.assertIn("inferred", self.tip(self.box("same")))

    def test_two_phases_of_one_recording(self):
        args = (*reading(DEMO), "--base", DEMO / "perf.data", "--base-time", "0%-30%",
                "--time", "70%-100%")
        self.show(*args)
        share, change, *_, name = report_rows(*args)[0]
        self.assertEqual(self.browser.text("status").split(),
                         ["Largest", "change", name, "Self", "change", change, share])
        self.assertIn("--base-time=0%-30%", self.browser.text("notes"))
