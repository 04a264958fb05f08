"""Seeded random programs and walks through them, in every way that a processor may encode them."""
import random
from collections import Counter
from itertools import zip_longest

import libipt
from scenarios import Recording, ScenarioTest, encode, instructions

FUNCTIONS, STEPS = 12, 6000


def make_program(rng):
    """Each instruction is (function, kind, target). Calls go to later functions, so they end."""
    code = []
    for function in range(FUNCTIONS):
        size, first = rng.randint(3, 14), len(code)
        for _ in range(size - 1):
            kind = rng.choice(["nop"] * 3 + ["jz"] * 4 + ["call", "call *", "jmp *"])
            if kind.startswith("call") and function == FUNCTIONS - 1:
                kind = "nop"
            target = (rng.randrange(function + 1, FUNCTIONS) if kind.startswith("call")
                      else rng.randrange(first + 1, first + size))
            code.append((function, kind, len(code) + 1 if kind == "jmp *" else target))
        tail = 0 < function < FUNCTIONS - 1 and rng.random() < 0.3
        code.append((function, "jmp", function + 1) if tail
                    else (function, "ret", 0) if function else (0, "jmp", 0))
    return code


def source_of(code):
    lines = []
    for index, (function, kind, target) in enumerate(code):
        if not index or function != code[index - 1][0]:
            lines.append(f"fn f{function}")
        operand = {"jz": f"at_{target}", "call": f"f{target}", "jmp": f"f{target}"}.get(kind, "")
        lines.append(f"at_{index}: {kind}{'%rax' if '*' in kind else ' ' + operand}")
    return "\n".join(lines)


class Processor:
    def __init__(self, rng):
        self.rng, self.packets, self.bits, self.deferred, self.calls = rng, [], "", [], []
        self.long, self.defers, self.compresses = (rng.random() < share for share in (.3, .3, .8))

    def flush(self, *packets):
        if self.bits:
            self.packets.append(f"{'tnt64' if self.long else 'tnt'} {self.bits}")
        self.packets += [*self.deferred, *packets]
        self.bits, self.deferred = "", []

    def bit(self, taken):
        self.bits += "nt"[taken]
        if len(self.bits) == (47 if self.long else 6):
            self.flush()

    def indirect(self, target):
        if self.defers and self.bits:
            self.deferred.append(f"tip at_{target}")
        else:
            self.flush(f"tip at_{target}")

    def ret(self, target):
        if self.calls and self.calls.pop() == target and self.compresses:
            self.bit(True)
        else:
            self.flush(f"tip at_{target}")

    def maybe_stop(self, index):
        chance = self.rng.random()
        if chance < 0.002:
            self.flush(f"fup at_{index}", "pgd", "pad", f"pge at_{index}")
            self.calls = []
        elif chance < 0.005:
            self.flush(f"sync at_{index}")
            self.calls = []


def walk(rng, code, processor):
    entries = {function: index for index, (function, _, _) in reversed(list(enumerate(code)))}
    index, returns, ran, stacks, since_packet = 0, [], [], Counter(), set()
    while len(ran) < STEPS or index in since_packet:
        function, kind, target = code[index]
        # An address alone cannot say which of two visits without a packet between them it means.
        if index not in since_packet:
            processor.maybe_stop(index)
        since_packet = set() if kind in ("jz", "ret", "call *", "jmp *") else since_packet | {index}
        ran.append(index)
        stacks[";".join(f"f{code[at][0]}" for at in [*returns, index])] += 1
        following = index + 1
        if kind == "jz":
            processor.bit(taken := rng.random() < 0.5)
            following = target if taken else following
        elif kind == "ret":
            processor.ret(following := returns.pop())
        elif kind != "nop":
            following = target if kind == "jmp *" else entries[target]
            if "*" in kind:
                processor.indirect(following)
            if "call" in kind:
                returns.append(index + 1)
                processor.calls = processor.calls[-63:] + [index + 1]
        index = following
    processor.flush(f"fup at_{index}", "pgd")
    return ran, dict(stacks)


class RandomWalks(ScenarioTest):
    def assert_same(self, found, expected):
        """assertEqual takes minutes to show how two long lists differ."""
        differences = [(index, *pair) for index, pair in enumerate(zip_longest(found, expected))
                       if pair[0] != pair[1]]
        self.assertEqual(differences[:1], [])

    def test_instructions_and_stacks_are_those_of_the_walk(self):
        for seed in range(16):
            with self.subTest(seed=seed):
                rng = random.Random(seed)
                code = make_program(rng)
                code[0] = (0, "jz", 1)  # the outer loop needs a packet
                processor = Processor(rng)
                ran, stacks = walk(rng, code, processor)
                program = self.program(source_of(code))
                trace = encode(";".join(["sync; pge at_0", *processor.packets]), program.labels)
                self.path = Recording([program.section]).write(self.scratch / "perf.data", trace)
                addresses = [program.labels[f"at_{index}"] for index in ran]
                if not processor.defers:  # libipt 2.0 takes TNT and TIP packets only in order
                    self.assert_same(libipt.instructions(trace, [program.section]), addresses)
                self.assert_same(instructions(self.path, "--chunk-size", 1), addresses)
                self.assert_stacks(stacks)
