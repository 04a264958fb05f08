"""A damaged recording gives all that is whole in it, says what is lost, and exits with 3."""
import os
import random
import signal
import struct
import subprocess
import time
from collections import Counter

import crafted as c
from crafted import Crafted, data_range, perf_script, script, whole_records, words
from recorder import CLOCK, RECORD, needs_recorder, record
from support import FIXTURES, UNSPOOL, ScratchTest, unspool

FIELDS = "tid,time,period"
PLACES = int(os.environ.get("UNSPOOL_DAMAGE_PLACES", 100))  # for each kind of damage and of file
SECONDS_LIMIT, MEMORY_LIMIT_KB = 60, 1 << 20


def sample_ends(content):
    return [record.end for record in whole_records(content) if record.kind == c.SAMPLE]


def data_size_set_to(size, content):
    return content[:48] + struct.pack("<Q", size) + content[56:]


class DamageTest(ScratchTest):
    def save(self, content):
        path = self.scratch / "damaged.data"
        path.write_bytes(content)
        return path

    def salvage(self, content):
        done = unspool("script", "-i", self.save(content), "--ns", "-F", FIELDS, status=3)
        self.assertRegex(done.stderr, r"damaged\.data.* offset \d+")
        return words(done.stdout), done.stderr


@needs_recorder
class RealDamage(DamageTest):
    def test_cuts_and_a_missing_size(self):
        path = record(self.scratch / "perf.data", "-g")
        content, expected = path.read_bytes(), perf_script(path, FIELDS)
        ends, data_end = sample_ends(content), data_range(content)[1]
        for size in ends[len(ends) // 2] + 3, data_end - 10, data_end, len(content) - 100:
            samples, message = self.salvage(content[:size])
            self.assertEqual(len(samples), sum(end <= size for end in ends))
            self.assertLessEqual(set(samples), set(expected))
            self.assertIn(f"offset {size}", message)
            self.assertEqual("build IDs" in message, size <= data_end)
        samples, message = self.salvage(data_size_set_to(0, content))
        self.assertEqual(samples, expected)
        self.assertNotIn("lost", message)

    def test_cut_pipe(self):
        content = record(self.scratch / "perf.data", piped=True).read_bytes()
        ends = sample_ends(content)
        self.assertEqual(len(self.salvage(content[:ends[-3] - 5])[0]), len(ends) - 3)

    def test_killed_recorder(self):
        path = self.scratch / "perf.data"
        recorder = subprocess.Popen(
            [*RECORD, *CLOCK, "-m", "2", "-o", path, "--", "sh", "-c", "while :; do :; done"],
            start_new_session=True)
        try:
            deadline = time.monotonic() + 60
            while not path.exists() or path.stat().st_size < 30000:
                self.assertLess(time.monotonic(), deadline)
                time.sleep(0.05)
        finally:
            os.killpg(recorder.pid, signal.SIGKILL)
            recorder.wait()
        content = path.read_bytes()
        samples, message = self.salvage(content)
        self.assertIn("did not finish", message)
        self.assertGreater(len(samples), 300)
        # perf reads the same samples once the header is mended.
        size = sample_ends(content)[-1] - data_range(content)[0]
        mended = data_size_set_to(size, content[:72] + bytes(32) + content[104:])
        self.assertEqual(samples, perf_script(self.save(mended), FIELDS))

    def test_threads_directory_that_lost_files(self):
        path = record(self.scratch / "threads", "-B", "--threads")
        everything = script(path, FIELDS)
        largest = max(path.glob("data.*"), key=lambda file: file.stat().st_size)
        largest.write_bytes(largest.read_bytes()[:-300])
        done = unspool("script", "-i", path, "--ns", "-F", FIELDS, status=3)
        self.assertIn(f" of {largest.name}", done.stderr)
        self.assertGreater(len(words(done.stdout)), len(everything) - 10)
        alone = self.save((path / "data").read_bytes())
        self.assertIn("--threads", unspool("script", "-i", alone, status=3).stderr)


class CraftedDamage(DamageTest):
    def test_huge_count_costs_only_its_sample(self):
        made = Crafted(fields=c.USUAL_FIELDS | c.CALLCHAIN)
        chains = made.array([]), made.pack("Q", 2**61 + 1), made.array([])
        samples, message = self.salvage(
            made.file(made.sample(7, i + 1, 1, chain) for i, chain in enumerate(chains)))
        self.assertEqual(samples, ["7 0.000000001: 1000", "7 0.000000003: 1000"])
        self.assertIn("malformed", message)

    def test_record_without_a_size_ends_the_reading(self):
        made = Crafted()
        samples, message = self.salvage(made.file([made.sample(7, 1, 1), bytes(64)]))
        self.assertEqual(len(samples), 1)
        self.assertIn("64 bytes from there on are lost", message)

    def test_cut_compressed_data_gives_its_whole_blocks(self):
        made, numbers = Crafted(), random.Random(1)
        data = b"".join(made.sample(7, i + 1, numbers.getrandbits(40)) for i in range(20000))
        content = made.file(made.compressed(data, c.COMPRESSED2, 4000))
        samples, _ = self.salvage(content[:len(content) // 2])
        self.assertGreater(len(samples), 7000)
        self.assertEqual(samples, script(self.save(content), FIELDS)[:len(samples)])


class SeededDamage(DamageTest):
    """Each kind of recording, cut and corrupted, through the whole command."""

    COMMANDS = (["report"], ["info"], ["export", "--format", "folded"],
                ["inject", "--itrace=i1000igl", "-o", "-"])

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
