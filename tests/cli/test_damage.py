"""A damaged recording gives all that is whole in it, says what is lost, and exits with 3."""
import os
import random
import signal
import struct
import subprocess
import time

import crafted as c
from crafted import Crafted, data_range, perf_script, script, whole_records, words
from recorder import CLOCK, RECORD, needs_recorder, record
from support import ScratchTest, unspool

FIELDS = "tid,time,period"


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
