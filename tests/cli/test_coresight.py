"""CoreSight trace from a model unit, against the model's own record and against OpenCSD."""
import re
from collections import Counter
from random import Random
from struct import pack

from coresight_files import (COLLISION, ETM3, OVERWRITE, START_NS, TID, TRUNCATED, UNFORMATTED,
                             Buffer, opencsd_ranges, unit_words, write_recording, write_snapshot)
from coresight_model import (A_SYNC, BASE, CALL_EXCEPTION, IRQ_EXCEPTION, ISB, NOP, RETURNS, SVC,
                             VECTOR, Features, Program, Run, Unit, frames)
from support import ScratchTest, reading, unspool

BARRIER = b"\xff\xff\xff\x7f" * 4
BAD_PACKET, NO_CODE, MISMATCH, OVERFLOW, LOST_DATA = 3, 5, 6, 7, 8


class CoreSightTest(ScratchTest):
    def setUp(self):
        super().setUp()
        self.random = Random(1)
        self.program = Program(self.random)
        self.dumps = [(BASE, self.program.code(), self.program.symbols())]
        self.folders = 0

    def run_program(self, count=3000, features=Features(), **unit):
        run = Run(self.random, self.program, Unit(self.random, features, **unit))
        run.trace(count)
        return run

    def new_folder(self):
        self.folders += 1
        return self.scratch / str(self.folders)

    def record(self, buffers, features=Features(), cpus=1, **options):
        options.setdefault("dumps", self.dumps)
        options.setdefault("units", [unit_words(features.registers(), 0x10 + 2 * cpu, features.ete)
                                     for cpu in range(cpus)])
        return write_recording(self.new_folder(), buffers=buffers, **options)

    def record_bytes(self, trace, features=Features(), **options):
        return self.record([Buffer(bytes(trace), flags=UNFORMATTED)], features, **options)

    def script(self, case, *options):
        """The lines, which must not depend on where the trace is cut."""
        whole = unspool("script", *reading(case), *options, "--jobs", 1).stdout
        cut = unspool("script", *reading(case), *options, "--jobs", 2, "--chunk-size", 1).stdout
        self.assertTrue(whole == cut, "cutting the trace changed the output")
        return whole.splitlines()

    def decode(self, case, *options):
        """The address of each instruction, and the code of each error."""
        lines = self.script(case, "--itrace=i1ie", "-F", "ip", *options)
        errors = [re.search(r" code (\d+):", line) for line in lines]
        return ([int(line, 16) for line, error in zip(lines, errors) if not error],
                [int(error[1]) for error in errors if error])

    def assert_decodes(self, case, *runs, errors=(), options=()):
        addresses, codes = self.decode(case, *options)
        self.assertEqual(codes, list(errors))
        self.assertTrue(addresses == [address for run in runs for address, _ in run.ran],
                        "the instructions are not those that ran")

    def folded(self, case, *options):
        lines = unspool("export", "--format=folded", *reading(case), *options).stdout.splitlines()
        return {stack: int(weight) for stack, weight in map(str.split, lines)}


class Protocol(CoreSightTest):
    def check(self, features):
        run = self.run_program(8000, features, tid=TID)
        trace, expected = run.unit.trace, [address for address, _ in run.ran]
        snapshot = write_snapshot(self.new_folder(), features, trace, BASE, self.program.code())
        oracle = [address for start, end, _ in opencsd_ranges(snapshot, self.scratch)
                  for address in range(start, end, 4)]
        self.assertTrue(oracle == expected, "the model's trace is not what OpenCSD expects")

        buffer = (Buffer(bytes(trace), flags=UNFORMATTED) if features.ete
                  else Buffer(frames([(0x10, trace)])))
        case = self.record([buffer], features)
        self.assert_decodes(case, run, errors=[OVERFLOW] * run.overflows)
        folded = self.folded(case)
        self.assertEqual(sum(folded.values()), len(expected))
        if not run.overflows:
            self.assertEqual(folded, Counter(";".join(["p", *(f"f{index}" for index in stack)])
                                             for _, stack in run.ran))
        return run, case

    def test_random_configurations(self):
        for seed in range(24):
            self.random.seed(seed)
            self.program = Program(self.random)
            self.dumps = [(BASE, self.program.code(), self.program.symbols())]
            features = Features(*(self.random.random() < .4 for _ in range(7)))
            # OpenCSD does not use its return stack before a source address.
            features.source_addresses = features.ete and not features.return_stack
            features.overflows = seed % 3 == 0
            with self.subTest(seed=seed, features=features):
                self.check(features)

    def test_speculation(self):
        self.check(Features(speculation=True, timestamps=True, context_ids=True))

    def test_every_cycle_is_counted_once(self):
        run, case = self.check(Features(cycles=True, timestamps=True))
        self.assertEqual(sum(self.folded(case, "--weight=cycles").values()), run.unit.cycles)


class ThirtyTwoBits(CoreSightTest):
    """A32 code calls a Thumb function, which returns, and then makes a system call."""
    CODE = (pack("<4I", 0xE1A00000, 0xFA000005, 0xE1A00000, 0xEF000000).ljust(32, b"\0")
            + pack("<6H", 0xB500, 0xF3AF, 0x8000, 0xBF00, 0xBD00, 0xBF00))
    DUMP = (0x8000, CODE, [("wide", 0x8000, 32), ("thumb", 0x8020, 12)])
    RAN = [0x8000, 0x8004, 0x8020, 0x8022, 0x8026, 0x8028, 0x8008, 0x800C]

    def test_aarch32_between_stretches_of_a64(self):
        run = self.run_program()
        before = [address for address, _ in run.ran]
        run.unit.put(*bytes.fromhex("04 85 0040000000000000 20 f7 f7 95 02 06 05 95 04"))
        run.trace(3000)
        case = self.record_bytes(run.unit.trace, dumps=[*self.dumps, self.DUMP])
        after = [address for address, _ in run.ran[len(before):]]
        self.assertEqual(self.decode(case), (before + self.RAN + after, []))
        flags = [line.split("  ")[0] for line in map(str.strip, self.script(
            case, "--itrace=b", "-F", "flags,ip")) if re.search(r" 80\w\w\b", line)]
        self.assertEqual(flags, ["call", "return", "tr end"])

    def check_older(self, identity, trace):
        units = [(ETM3, [0, 0x10, 0, identity])]
        trace = bytes(5) + b"\x80" + bytes.fromhex(trace)
        case = self.record([Buffer(frames([(0x10, trace)]))], units=units, dumps=[self.DUMP])
        self.assertEqual(self.decode(case), (self.RAN[:6], []))
        self.assertEqual(self.folded(case), {"p;wide": 2, "p;wide;thumb": 4})

    def test_ptm(self):
        self.check_older(0x411CF312, "08 00800000 21 84 85 80 81 80 08")

    def test_etm3(self):
        self.check_older(0x410CF250, "08 21 00800000 98 85 80 81 80 08")


def link(base, **functions):
    """A dump of the functions, in which a name stands for a call to that function."""
    starts, at = {}, base
    for name, words in functions.items():
        starts[name], at = at, at + 4 * len(words)
    words = [word for body in functions.values() for word in body]
    code = b"".join(pack("<I", 0x94000000 | (starts[word] - base) // 4 - index
                         if word in starts else word) for index, word in enumerate(words))
    return base, code, [(name, starts[name], 4 * len(body)) for name, body in functions.items()]


class Switches(CoreSightTest):
    RET, ERET, LOAD_SP = RETURNS[0], 0xD69F03E0, 0x9100003F
    USER = link(BASE, main=["work", NOP, SVC], work=[SVC, RET])
    KERNEL = link(VECTOR, **{"_text": ["__schedule", ERET],
                             "__schedule": ["leave", "__switch_to", "enter", RET],
                             "leave": [ISB, RET], "__switch_to": [ISB, RET], "enter": [ISB, RET]})
    AT = {name: start for name, start, _ in USER[2] + KERNEL[2]}

    def setUp(self):
        super().setUp()
        self.unit = Unit(self.random, Features(context_ids=True), TID)
        self.unit.synchronise()
        self.unit.begin(BASE)

    def go(self, branches, target=None):
        """Takes some branches, the last of them an indirect one if `target` is given."""
        for _ in range(branches):
            self.unit.atom(True)
        if target:
            self.unit.address_with_context(target, level=int(target >= VECTOR))

    def call_the_scheduler(self):
        self.go(1)
        self.unit.put(0x06, CALL_EXCEPTION << 1 | 1)
        self.unit.address(self.AT["work"] + 4)
        self.go(0, VECTOR)
        self.go(3)

    def return_from_the_scheduler(self):
        self.go(1, self.AT["__schedule"] + 12)
        self.go(1, VECTOR + 4)
        self.go(1, self.AT["work"] + 4)
        self.go(1, BASE + 4)
        self.unit.exception(CALL_EXCEPTION, BASE + 12)

    def stacks(self, *options, **recording):
        recording = {"dumps": [self.USER], "kernel": self.KERNEL, **recording}
        case = self.record_bytes(self.unit.trace, self.unit.features, **recording)
        self.assertEqual(self.decode(case)[1], [])
        return {stack.replace("_[k]", ""): count
                for stack, count in self.folded(case, *options).items()}

    def test_tracing_stops_and_resumes_at_different_places_in_the_scheduler(self):
        self.call_the_scheduler()
        self.unit.synchronise()
        self.unit.put(0x04)
        self.go(0, self.AT["enter"] + 4)
        self.return_from_the_scheduler()
        stacks = self.stacks()
        self.assertEqual((stacks["p;main"], stacks["p;main;work"]), (3, 2))
        self.assertFalse([stack for stack in stacks if "[truncated]" in stack])

    def test_the_context_id_changes_in_switch_to(self):
        self.call_the_scheduler()
        self.go(1, self.AT["__schedule"] + 4)
        self.go(2)
        for self.unit.tid in TID + 1, TID:
            self.unit.put(0x81, 0xB1, *pack("<I", self.unit.tid))
            self.go(1, self.AT["__schedule"] + 8)
            self.go(2)
            if self.unit.tid == TID:
                self.return_from_the_scheduler()
            else:  # the other thread goes straight round to the switch again
                self.go(1, self.AT["__schedule"] + 4)
                self.go(2)
        kernel = "p;main;work;_text;__schedule"
        self.assertEqual(self.stacks("--tid", TID, tids=(TID, TID + 1)), {
            "p;main": 3, "p;main;work": 2, "p;main;work;_text": 2, kernel: 4,
            f"{kernel};leave": 2, f"{kernel};__switch_to": 2, f"{kernel};enter": 2})

    def test_an_interrupt_between_the_load_of_sp_and_the_return(self):
        user = link(BASE, main=[NOP, "switch", NOP], switch=[self.LOAD_SP, NOP, self.RET],
                    fresh=[NOP, SVC])
        self.go(1)
        self.unit.exception(IRQ_EXCEPTION, BASE + 16)
        self.unit.begin(BASE + 16)
        self.go(1, BASE + 24)
        self.unit.exception(CALL_EXCEPTION, BASE + 32)
        self.assertEqual(self.stacks(dumps=[user]), {"p;main": 2, "p;main;switch": 3, "p;fresh": 2})


class Resumptions(CoreSightTest):
    """Where Trace On follows a call from main to work."""
    RET, MRS = RETURNS[0], 0xD5380000
    CODE = link(BASE, main=["work", NOP, SVC], work=[NOP, MRS, NOP, RET], callback=[NOP, SVC])
    AT = {name: start for name, start, _ in CODE[2]}

    def setUp(self):
        super().setUp()
        self.unit = Unit(self.random, Features())
        self.unit.synchronise()
        self.unit.begin(BASE)
        self.unit.atom(True)

    def finish(self, last):
        """The stacks, and how often tracing stopped before the system call at `last`."""
        self.unit.exception(CALL_EXCEPTION, last + 4)
        case = self.record_bytes(self.unit.trace, dumps=[self.CODE])
        flags = self.script(case, "--itrace=be", "-F", "flags")
        self.assertNotIn("error", "".join(flags))
        return self.folded(case, "--mark-inferred"), "".join(flags).count("tr end") - 1

    def test_at_a_sync_point_it_gives_the_target_of_a_return(self):
        self.unit.atom(True)
        self.unit.synchronise()
        self.unit.begin(BASE + 4)
        self.assertEqual(self.finish(BASE + 8), ({"p;main": 3, "p;main;work": 4}, 0))

    def test_at_a_sync_point_it_is_a_break_if_no_return_leads_there(self):
        self.unit.atom(True)
        self.unit.synchronise()
        self.unit.begin(self.AT["callback"])
        self.assertEqual(self.finish(self.AT["callback"] + 4)[1], 1)

    def test_the_kernel_may_carry_out_an_instruction_and_skip_it(self):
        self.unit.exception(IRQ_EXCEPTION, self.AT["work"] + 4)
        self.unit.begin(self.AT["work"] + 8)
        self.unit.atom(True)
        self.unit.address(BASE + 4)
        self.assertEqual(self.finish(BASE + 8), ({"p;main": 3, "p;main;work": 3}, 1))


class Transactions(CoreSightTest):
    def test_one_commits_and_one_fails(self):
        tstart, tcommit, features = 0xD5233060, 0xD503307F, Features(ete=True)
        code = link(BASE, main=[tstart, 0x14000001, tcommit, tstart, "inner", SVC],
                    inner=[ISB, NOP])
        unit = Unit(self.random, features)
        unit.synchronise()
        unit.begin(BASE)
        # TSTART, a start, a jump, a commit, TSTART, a start, the call, ISB and a failure.
        unit.put(*bytes.fromhex("f7 0a f7 0b f7 0a f7 f7 06 31 70"))
        unit.history = [0, 0, 0]
        unit.address_with_context(BASE + 20)
        unit.exception(CALL_EXCEPTION, BASE + 24)
        case = self.record_bytes(unit.trace, features, dumps=[code])
        self.assertEqual(self.folded(case), {"p;main": 6, "p;main;inner": 1})
        lines = self.script(case, "--itrace=x", "-F", "flags")
        self.assertEqual(["abrt" in line for line in lines], [False, False, False, True])


class Buffers(CoreSightTest):
    def interleave(self, streams):
        streams, pieces = {key: bytes(value) for key, value in streams.items()}, []
        while any(streams.values()):
            trace_id, size = self.random.choice(list(streams)), self.random.randrange(1, 40)
            pieces.append((trace_id, streams[trace_id][:size]))
            streams[trace_id] = streams[trace_id][size:]
        return frames(pieces)

    def test_header_versions(self):
        run = self.run_program()
        for version in range(3):
            units = [unit_words(Features().registers(), 0x10,
                                timestamp_source=0 if version == 2 else None)]
            case = self.record([Buffer(frames([(0x10, run.unit.trace)]))], units=units,
                               version=version)
            self.assert_decodes(case, run)

    def test_hardware_ids_and_context_ids_tell_cpus_and_threads(self):
        features = Features(context_ids=True, timestamps=True)
        runs = [self.run_program(features=features, tid=TID + cpu) for cpu in range(3)]
        ids = [0x12, 0x01, 0x6F]  # the registers say 0x10, 0x12 and 0x14
        data = self.interleave({trace_id: run.unit.trace for trace_id, run in zip(ids, runs)})
        case = self.record([Buffer(data)], features, cpus=3, hardware_ids=ids,
                           tids=range(TID, TID + 3))
        for cpu, run in enumerate(runs):
            self.assert_decodes(case, run, options=["--cpu", cpu, "--tid", TID + cpu])

    def test_sinks_may_share_an_id(self):
        runs = [self.run_program() for _ in range(2)]
        buffers = [Buffer(frames([(2, run.unit.trace)]), cpu) for cpu, run in enumerate(runs)]
        case = self.record(buffers, cpus=2,
                           hardware_ids=[1 << 56 | sink << 8 | 2 for sink in (7, 9)])
        for cpu, run in enumerate(runs):
            self.assert_decodes(case, run, options=["--cpu", cpu])

    def test_one_thread_moves_between_cpus_within_a_buffer(self):
        run, pieces = self.run_program(), []
        for trace_id in (0x12, 0x10, 0x12, 0x10):
            pieces.append((trace_id, bytes(run.unit.trace)))
            run.unit.trace.clear()
            if len(pieces) < 4:
                run.trace(1000)
        self.assert_decodes(self.record([Buffer(frames(pieces), spans=[])], cpus=2,
                                        per_thread=True), run)

    def test_snapshots_overlap_and_leave_gaps(self):
        runs = [self.run_program() for _ in range(4)]
        old, first, second, third = (frames([(0x10, run.unit.trace)]) for run in runs)
        wrapped = old[-48:] + first
        buffers = [Buffer(wrapped, spans=[(len(wrapped), len(wrapped), OVERWRITE)]),
                   Buffer(first + second, offset=48, spans=[]),
                   Buffer(third, offset=1 << 20, spans=[])]
        self.assert_decodes(self.record(buffers, snapshot=True), *runs[1:], errors=[LOST_DATA])

    def test_a_full_buffer_is_a_gap(self):
        runs = [self.run_program() for _ in range(2)]
        first, second = (bytes(run.unit.trace) for run in runs)
        spans = [(0, len(first), UNFORMATTED | COLLISION), (len(first), len(second), UNFORMATTED)]
        self.assert_decodes(self.record([Buffer(first + second, spans=spans)]), *runs,
                            errors=[LOST_DATA])
        first, second = (frames([(0x10, run.unit.trace)]) for run in runs)
        buffers = [Buffer(first), Buffer(BARRIER + second, offset=len(first), flags=TRUNCATED)]
        self.assert_decodes(self.record(buffers), *runs, errors=[LOST_DATA])
        self.assert_decodes(self.record([Buffer(first + BARRIER + second, spans=[])]), *runs,
                            errors=[BAD_PACKET])


class Time(CoreSightTest):
    FEATURES = Features(timestamps=True)

    def times(self, ticks, **options):
        run = self.run_program(features=self.FEATURES, ticks=ticks)
        case = self.record_bytes(run.unit.trace, self.FEATURES, **options)
        times = [int(line.strip(" :").replace(".", ""))
                 for line in self.script(case, "--itrace=b", "--ns", "-F", "time")]
        self.assertEqual(times, sorted(times))
        self.assertGreater(len(set(times)), 10)
        return run, times, unspool("report", *reading(case)).stderr

    def test_nanoseconds_are_taken_as_they_are(self):
        run, times, warnings = self.times(START_NS)
        self.assertEqual(times[-1], run.unit.ticks)
        self.assertNotIn("estimates", warnings)

    def test_the_system_counter_is_converted_as_the_kernel_does(self):
        units = [unit_words(self.FEATURES.registers(), 0x10, timestamp_source=1)]
        run, times, warnings = self.times(25_000, units=units, version=2,
                                          time_conversion=(22, 40 << 22, 77))
        self.assertEqual(times[-1], 40 * run.unit.ticks + 77)
        self.assertNotIn("estimates", warnings)

    def test_another_clock_is_fitted_and_said_to_be(self):
        _, times, warnings = self.times(1 << 50)
        self.assertEqual(times[0], START_NS)
        self.assertIn("estimates", warnings)

    def test_a_period_in_time_counts_instructions(self):
        case = self.record_bytes(self.run_program(features=self.FEATURES).unit.trace, self.FEATURES)
        self.assertEqual(len(self.script(case, "--itrace=i1us")), 3)

    def test_time_is_no_weight_without_timestamps(self):
        case = self.record_bytes(self.run_program().unit.trace)
        refusal = unspool("report", *reading(case), "--weight=time", status=1)
        self.assertIn("record it with timestamps", refusal.stderr)


class BadInput(CoreSightTest):
    def test_garbage_is_a_gap_and_decoding_resumes(self):
        run = self.run_program()
        first_size = len(run.unit.trace)
        intact = len(run.ran)
        run.trace(3000)
        intact = [address for address, _ in run.ran[intact:]]
        for seed in range(30):
            with self.subTest(seed=seed):
                random, trace = Random(seed), bytearray(run.unit.trace)
                at = random.randrange(40, first_size - 32)
                trace[at:at + 32] = random.randbytes(32) if seed else bytes(32)
                addresses, errors = self.decode(self.record_bytes(trace))
                self.assertTrue(errors)
                self.assertTrue(addresses[-len(intact):] == intact)

    def test_nothing_but_garbage(self):
        for protocol in (Features(), Features(speculation=True)):
            noise = b"".join(A_SYNC + b"\1\0\x85" + self.random.randbytes(200) for _ in range(50))
            self.assertTrue(self.decode(self.record_bytes(noise, protocol))[1])
            self.assertEqual(self.decode(self.record_bytes(b"\xf7" * 999, protocol)),
                             ([], [LOST_DATA]))

    def test_packets_that_would_crash_opencsd_do_not_reach_it(self):
        features = Features(speculation=True)
        for packets in "06 1d 2d 01", "f7 06 1d 90 30 2d 02", "90 35":  # commit or mispredict
            run = self.run_program(features=features)
            run.unit.put(*bytes.fromhex(packets))
            run.trace(100)
            self.assert_decodes(self.record_bytes(run.unit.trace, features), run,
                                errors=[BAD_PACKET])

    def test_a_return_with_an_empty_return_stack_is_a_gap(self):
        for speculation in False, True:
            unit = Unit(self.random, Features(return_stack=True, speculation=speculation))
            unit.synchronise()
            unit.begin(BASE)
            unit.atom(True)
            unit.atom(True)
            unit.exception(IRQ_EXCEPTION, BASE)
            case = self.record_bytes(unit.trace, unit.features, dumps=[link(BASE, main=RETURNS)])
            self.assertEqual(len(self.decode(case)[1]), 1)

    def test_a_source_address_far_from_the_last_address_is_a_gap(self):
        for speculation in False, True:
            unit = Unit(self.random, Features(ete=True, speculation=speculation))
            unit.synchronise()
            unit.begin(BASE - (1 << 33))
            unit.address(BASE, (0xB0, 0xB4, 0xB6, 0xB8))
            unit.uncommitted += 1
            unit.resolve()
            case = self.record_bytes(unit.trace, unit.features, dumps=[link(BASE, main=RETURNS)])
            self.assertEqual(self.decode(case), ([], [NO_CODE]))

    def test_a_timestamp_that_was_not_asked_for_is_ignored(self):
        features = Features(speculation=True)
        run = self.run_program(features=features)
        run.unit.put(0x02, 0x01)
        run.trace(100)
        self.assert_decodes(self.record_bytes(run.unit.trace, features), run)

    def test_other_code_than_ran_does_not_fit(self):
        other = Program(Random(2), 40)
        case = self.record_bytes(self.run_program().unit.trace,
                                 dumps=[(BASE, other.code(), other.symbols())])
        self.assertIn(MISMATCH, self.decode(case)[1])

    def test_missing_code_is_named(self):
        case = self.record_bytes(self.run_program().unit.trace)
        (case / "symfs" / "code0").unlink()
        addresses, errors = self.decode(case)
        self.assertEqual((addresses, set(errors)), ([], {NO_CODE}))
        self.assertIn("/code0", unspool("report", *reading(case)).stderr)

    def test_trace_of_no_cpu_is_reported(self):
        case = self.record([Buffer(frames([(0x33, self.run_program().unit.trace)]))])
        self.assertIn("belongs to no CPU", unspool("report", *reading(case), status=None).stderr)

    def test_what_cannot_be_decoded_is_refused(self):
        magic, words = unit_words(Features().registers(), 0x10)
        for text, options in {
            "loads and stores": dict(units=[(magic, [1 << 16, *words[1:]])]),
            "conditional instructions": dict(units=[(magic, [7 << 8, *words[1:]])]),
            "unknown kind": dict(units=[(0x6060, words)]),
            "damaged": dict(units=[(magic, words[:3])]),
            "its version, 3, is newer": dict(version=3),
            "format 1": dict(hardware_ids=[1 << 60]),
        }.items():
            case = self.record_bytes(A_SYNC, **options)
            message = unspool("report", *reading(case), status=1).stderr
            self.assertIn(text, message)
            self.assertIn("perf.data", message)
