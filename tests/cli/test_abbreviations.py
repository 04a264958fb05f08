"""An abbreviated option that worked in version 0.1.0 keeps its meaning, whatever is added."""
import re
import subprocess

from support import ScratchTest, unspool

READING = ("input= symfs= kallsyms= vmlinux= buildid-dir= itrace no-itrace event= weight= time= "
           "pid= tid= cpu= comms= max-stack= inline no-inline demangle no-demangle stitch-lbr "
           "jobs= chunk-size= force output= help ")
# A name ends with = if it needs a value.
RELEASED = {
    "record": "stacks= call-graph= dry-run output= pid= all-cpus cpu= event= freq= count= "
              "branch-any branch-filter= kernel-callchains stack-size= trace-kernel perf-option= "
              "help",
    "report": READING + "sort= call-graph= focus= percent-limit= base= children no-children stdio",
    "flame": READING + "base=",
    "script": READING + "fields= ns hide-call-graph call-trace call-ret-trace insn-trace xed "
                        "full-source-path header header-only show-mmap-events show-task-events "
                        "show-switch-events show-lost-events dlfilter=",
    "export": READING + "format= min-duration=",
    "inject": READING + "strip",
    "info": READING + "copy-binaries=",
    "merge": "output= help",
    "buildid-list": "input= force help",
}


class Abbreviations(ScratchTest):
    def meaning(self, command, word, needs_value):
        """The option that `word` stands for. It is misused, so that the message names it."""
        done = unspool(command, f"--{word}" if needs_value else f"--{word}=", status=2,
                       cwd=self.scratch, stdin=subprocess.DEVNULL)
        named = re.match(r"unspool: --([\w-]+)(:| needs a value| takes no value)", done.stderr)
        return named[1] if named else done.stderr

    def test_released_abbreviations_keep_their_meaning(self):
        for command, listed in RELEASED.items():
            options = {word.rstrip("="): word.endswith("=") for word in listed.split()}
            for name, needs_value in options.items():
                unique = [name[:size] for size in range(1, len(name))
                          if sum(other.startswith(name[:size]) for other in options) == 1]
                # Any new name that collides with a longer abbreviation starts with the shortest.
                # The longer ones are at risk only from whole names, which the next test tries.
                for word in unique[:1] + [name]:
                    self.assertEqual(self.meaning(command, word, needs_value), name, command)

    def test_no_new_option_is_named_like_a_released_abbreviation(self):
        for command, listed in RELEASED.items():
            released = listed.replace("=", "").split()
            offered = re.findall(r"^  (?:-\w,|   ) --([\w-]+)", unspool(command, "-h").stdout, re.M)
            self.assertIn("help", offered)
            for name in set(offered) - set(released):
                longer = [other for other in released if other.startswith(name)]
                self.assertNotEqual(len(longer), 1, f"{command} --{name} stands for {longer}")

    def test_an_ambiguous_abbreviation_is_refused(self):
        self.assertIn("short for several options", self.meaning("report", "fo", True))
