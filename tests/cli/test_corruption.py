"""Each kind of recording, cut and corrupted at seeded places, through the whole command."""
import os
import random
import subprocess
from collections import Counter

import crafted as c
from crafted import Crafted, data_range, whole_records
from recorder import needs_recorder, record
from support import FIXTURES, UNSPOOL, ScratchTest

PLACES = int(os.environ.get("UNSPOOL_DAMAGE_PLACES", 100))  # for each kind of damage and of file
SECONDS_LIMIT, MEMORY_LIMIT_KB = 60, 1 << 20


class SeededDamage(ScratchTest):
    COMMANDS = (["report"], ["info"], ["export", "--format", "folded"],
                ["inject", "--itrace=i1000igl", "-o", "-"])

    def save(self, content):
        path = self.scratch / "damaged.data"
        path.write_bytes(content)
        return path

    def run_capped(self, command, options, place):
        with open(self.scratch / "out", "w+b") as out, open(self.scratch / "err", "w+b") as err:
            child = subprocess.Popen(["timeout", str(SECONDS_LIMIT), UNSPOOL, *command, *options],
                                     stdout=out, stderr=err)
            _, status, usage = os.wait4(child.pid, 0)
            child.returncode = os.waitstatus_to_exitcode(status)
        message = (self.scratch / "err").read_text(errors="replace")
        self.assertIn(child.returncode, (0, 1, 3), f"{command} {place}: {message}")
        self.assertLess(usage.ru_maxrss, MEMORY_LIMIT_KB, place)
        return child.returncode, (self.scratch / "out").read_bytes()

    def check(self, content, symfs=None):
        numbers = random.Random(len(content))
        options = ["-i", self.save(content), "--symfs", symfs or self.scratch]
        listing = ["script", "--no-itrace", "--ns", "-F", "tid,time"]
        records = list(whole_records(content)) if content.startswith(b"PERF") else []
        ends = [record.end for record in records if record.kind == c.SAMPLE]
        whole = Counter(self.run_capped(listing, options, "intact")[1].splitlines())
        first_record = min([r.start for r in records if r.kind < c.ATTR] or [len(content)])
        for turn in range(2 * PLACES):
            # Headers are few bytes, but most can go wrong there.
            near = numbers.choice(records).start + numbers.randrange(48) if records else 0
            at = numbers.choice([numbers.randrange(len(content)), numbers.randrange(512), near])
            junk = numbers.choice([bytes(8), b"\xff" * 8, numbers.randbytes(1),
                                   numbers.randbytes(64)])
            is_cut = turn % 2 == 0
            self.save(content[:at] if is_cut else content[:at] + junk + content[at + len(junk):])
            place = f"{'cut' if is_cut else junk.hex()} at {at}"
            if not ends or at <= first_record or turn % 4 > 1:
                self.run_capped(numbers.choice(self.COMMANDS), options, place)
                continue
            status, out = self.run_capped(listing, options, place)
            kept = sum((Counter(out.splitlines()) & whole).values())
            self.assertGreaterEqual(kept, sum(end <= at for end in ends), place)
            if is_cut and data_range(content)[0] > 16:
                self.assertEqual(status, 3, place)

    def check_fixture(self, name):
        self.check((FIXTURES / name / "perf.data").read_bytes(), FIXTURES / name / "symfs")

    def test_pt(self):
        self.check_fixture("pt-percpu")

    def test_pt_with_kernel_and_samples(self):
        self.check_fixture("pt-kernel")

    def test_bts(self):
        self.check_fixture("bts")

    def test_etm(self):
        self.check_fixture("etm")

    def test_ete(self):
        self.check_fixture("ete")

    def test_lbr(self):
        self.check_fixture("lbr")

    def test_big_endian(self):
        made = Crafted(">", c.USUAL_FIELDS | c.CALLCHAIN)
        samples = [made.sample(7, i + 1, 0x1000 + i, made.array([c.CONTEXT_USER, 0x1000 + i]))
                   for i in range(50)]
        self.check(made.file([made.comm(7, "a"), made.mmap(7, 0x1000, 0x1000, "/a"), *samples]))

    @needs_recorder
    def test_stack_dumps(self):
        path = record(self.scratch / "perf.data", "--call-graph", "dwarf,1024")
        self.check(path.read_bytes(), "/")

    @needs_recorder
    def test_pipe(self):
        self.check(record(self.scratch / "perf.data", "-g", piped=True).read_bytes())

    @needs_recorder
    def test_compressed(self):
        self.check(record(self.scratch / "perf.data", "-g", "-z", "-m", "2").read_bytes())
