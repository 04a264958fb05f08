"""scripts/check-layers finds what it is there to find."""
import subprocess
import sys

from support import ROOT, ScratchTest, run


class Layers(ScratchTest):
    def write(self, name, text):
        (self.scratch / name).parent.mkdir(parents=True, exist_ok=True)
        (self.scratch / name).write_text(text)

    def faults(self, includes, *options):
        for name, header in includes.items():
            self.write(name, f'#include "{header}"\n')
        done = subprocess.run([sys.executable, ROOT / "scripts" / "check-layers", self.scratch,
                               *options], capture_output=True, text=True)
        self.assertEqual(done.returncode, 1 if done.stderr else 0)
        return done.stderr

    def test_lower_layers_are_allowed(self):
        includes = {"trace/a.c": "base/b.h", "perfdata/c.h": "model/d.h"}
        self.assertEqual(self.faults(includes), "")

    def test_a_higher_layer_or_a_neighbour_is_not(self):
        faults = self.faults({"base/a.c": "trace/b.h", "trace/c.c": "stack/d.h",
                              "new/e.c": "base/f.h"})
        self.assertEqual([line.split(":")[0] for line in faults.splitlines()],
                         ["base/a.c", "new/e.c", "trace/c.c"])

    def test_a_cycle_is_not(self):
        self.assertIn("cycle", self.faults({"trace/a.h": "trace/b.h", "trace/b.h": "trace/a.h"}))

    def test_a_trace_format_may_not_include_another(self):
        faults = self.faults({"trace/pt/a.c": "trace/etm/b.h", "trace/pt/c.c": "trace/pt/d.h",
                              "trace/pt/e.c": "trace/f.h"})
        self.assertEqual(faults, "trace/pt/a.c: trace/etm/b.h belongs to another trace format\n")

    def circles(self, calls, includes):
        build = self.scratch / "build"
        objects = build / "CMakeFiles/core.dir/src/base"
        objects.mkdir(parents=True, exist_ok=True)
        for name, callee in calls.items():
            self.write(f"base/{name}.c", f"int {callee}(void); int {name}() {{return {callee}();}}")
            run("gcc", "-c", self.scratch / f"base/{name}.c", "-o", objects / f"{name}.c.o")
        return self.faults(includes, "--circles", "--build", build)

    def test_files_may_not_call_each_other_in_a_circle(self):
        self.assertEqual(self.circles({"a": "b", "b": "c", "c": "rand"}, {}), "")
        faults = self.circles({"c": "a"}, {})
        for link in "uses a of base/a.c", "uses b of base/b.c", "uses c of base/c.c":
            self.assertIn(link, faults)

    def test_files_may_not_include_each_others_headers(self):
        self.assertEqual(self.circles({"a": "rand"}, {"base/b.c": "base/c.h",
                                                      "base/c.c": "base/c.h"}), "")
        self.assertIn("the header of base/b.c", self.circles({}, {"base/c.c": "base/b.h"}))
