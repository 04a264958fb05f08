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
        self.assertEqual(self.faults({"pt/a.c": "base/b.h", "perfdata/c.h": "model/d.h"}), "")

    def test_a_higher_layer_or_a_neighbour_is_not(self):
        faults = self.faults({"base/a.c": "pt/b.h", "pt/c.c": "etm/d.h", "new/e.c": "base/f.h"})
        self.assertEqual([line.split(":")[0] for line in faults.splitlines()],
                         ["base/a.c", "new/e.c", "pt/c.c"])

    def test_a_cycle_is_not(self):
        self.assertIn("cycle", self.faults({"pt/a.h": "pt/b.h", "pt/b.h": "pt/a.h"}))
