"""Samples that a host took while it ran a virtual machine."""
import crafted as c
from support import PUBLIC, ScratchTest, needs_public, parse_folded, unspool

TEXT, GUEST_KERNEL, GUEST_USER = 0xffffffff81000000, 4, 5


class Guests(ScratchTest):
    def setUp(self):
        """The host and the guest have their kernels at one address, as without KASLR."""
        super().setUp()
        made = c.Crafted(fields=c.USUAL_FIELDS | c.CALLCHAIN)
        hosts_chain = made.array([c.CONTEXT_KERNEL, TEXT + 8, c.CONTEXT_USER, 0x401000])
        self.data = self.scratch / "perf.data"
        self.data.write_bytes(made.file([
            made.mmap(-1, TEXT, 0x1000, "[kernel.kallsyms]_text", misc=c.KERNEL, offset=TEXT),
            made.comm(7, "qemu"), made.mmap(7, 0x400000, 0x2000, "/opt/qemu"),
            made.sample(7, 1, TEXT + 8, made.array([]), misc=c.KERNEL, period=1),
            made.sample(7, 2, TEXT + 8, hosts_chain, misc=GUEST_KERNEL, period=2),
            made.sample(7, 3, 0x401000, hosts_chain, misc=GUEST_USER, period=4)]))
        for owner in "host", "guest":
            (self.scratch / owner).write_text(f"{TEXT:x} T _text\r\n\n{TEXT + 4:x} T in_{owner}\n")

    def read(self, *arguments, data=None, status=0):
        return unspool(*arguments, "-i", data or self.data, "--kallsyms", self.scratch / "host",
                       status=status)

    def stacks(self, *options, data=None):
        done = self.read("export", "--format=folded", *options, data=data)
        return {stack[2:]: weight for stack, weight in parse_folded(done.stdout).items()}

    def test_a_guest_never_gets_the_names_of_the_host(self):
        self.assertEqual(self.stacks(), {("in_host",): 1, ("[guest.kernel.kallsyms]",): 2,
                                         ("[guest.user]",): 4})
        script = self.read("script")
        self.assertEqual(script.stdout.count("in_host"), 1)
        self.assertNotIn("/opt/qemu", script.stdout)
        self.assertRegex(script.stderr, r"\[guest.kernel.kallsyms\] .* pass --guestkallsyms")
        self.assertRegex(script.stderr, r"\[guest.user\] .* record inside")

    def test_its_own_list_names_its_kernel(self):
        option = "--guestkallsyms", self.scratch / "guest"
        expected = {("in_host",): 1, ("in_guest",): 2, ("[guest.user]",): 4}
        self.assertEqual(self.stacks(*option), expected)
        self.assertNotIn("--guestkallsyms", self.read("report", *option).stderr)
        injected = self.scratch / "injected.data"
        self.read("inject", "-o", injected)
        self.assertEqual(self.stacks(*option, data=injected), expected)

    def test_a_list_that_cannot_be_used_is_named(self):
        path = self.scratch / "guest"
        path.write_text("0000000000000000 T _text\n")
        self.assertIn(f"--guestkallsyms {path} has only addresses of 0",
                      self.read("report", "--guestkallsyms", path).stderr)
        path.unlink()
        self.assertIn(f"--guestkallsyms {path}: No such file",
                      self.read("report", "--guestkallsyms", path, status=1).stderr)

    @needs_public
    def test_a_real_host(self):
        data = PUBLIC / "kvm-dorsal-hypercount/perf.data"
        content = data.read_bytes()
        in_guest = sum(record.kind == c.SAMPLE and record.misc & 7 in (GUEST_KERNEL, GUEST_USER)
                       for record in c.whole_records(content))
        self.assertGreater(in_guest, 800)
        self.assertEqual(unspool("script", "-i", data, "-F", "ip,dso").stdout.count("([guest."),
                         in_guest)
