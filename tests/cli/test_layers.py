"""scripts/check-layers finds what it is there to find."""
import subprocess
import sys

from support import ROOT, ScratchTest


class Layers(ScratchTest):
    def faults(self, includes):
        for name, header in includes.items():
            (self.scratch / name).parent.mkdir(exist_ok=True)
            (self.scratch / name).write_text(f'#include "{header}"\n')
        done = subprocess.run([sys.executable, ROOT / "scripts" / "check-layers", self.scratch],
                              capture_output=True, text=True)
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
