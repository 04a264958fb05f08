"""Recordings with one sample at each chosen address, to ask what is known about those."""
import re
import sys
import time
from struct import pack

from support import MAKER, run

sys.path.append(str(MAKER))
import perfdata  # noqa: E402

PID = 4190209
BASE = 0x10000000
NAMESPACES, HOST_NAMESPACE = 16, 0xeffffffc


class Probes:
    """Each record is 1000 ns later than the one before it."""

    def __init__(self, monotonic=False, pid=PID):
        self.pid = pid
        field = perfdata.Field
        fields = field.IP | field.TID | field.TIME | field.CALLCHAIN
        self.event = perfdata.Event("cpu-clock", 1, 0, fields, "mmap mmap2 comm", [1],
                                    clock=time.CLOCK_MONOTONIC if monotonic else None)
        self.records = []

    @property
    def now(self):
        return 1000 * (len(self.records) + 1)

    def place(self):
        return perfdata.Place(self.now, 0, self.pid, self.pid)

    def map(self, path, start, size, offset=0, protection=5, inode=0, generation=0, flags=2):
        body = pack("<IIQQQ8xQQII", self.pid, self.pid, start, size, offset, inode, generation,
                    protection, flags)
        misc = perfdata.Misc.USER | (0 if protection & 4 else 1 << 13)
        self.records.append(self.event.sideband(
            perfdata.Kind.MMAP2, body + perfdata.padded(str(path)), self.place(), misc))

    def sideband(self, kind, body, misc=0):
        self.records.append(self.event.sideband(kind, body, self.place(), misc))

    def fork(self, pid, tid=None):
        """Later records are the new process's."""
        self.sideband(perfdata.Kind.FORK,
                      pack("<4IQ", pid, self.pid, tid or pid, self.pid, self.now))
        self.pid = pid

    def execute(self):
        self.sideband(perfdata.Kind.COMM, pack("<II8s", self.pid, self.pid, b"program"), 1 << 13)

    def exit(self):
        self.sideband(perfdata.Kind.EXIT, pack("<4IQ", self.pid, 1, self.pid, 1, self.now))

    def enter_pid_namespace(self, inode):
        self.sideband(NAMESPACES, pack("<IIQ48xQQ48x", self.pid, self.pid, 7, 4, inode))

    def map_binary(self, path):
        """Puts each link address at BASE and that address."""
        segments = re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R E", run("readelf", "-lW", path))
        for offset, vaddr, size in ([int(word, 16) for word in row] for row in segments):
            self.map(path, BASE + vaddr, size, offset)

    def sample(self, address, *returns):
        chain = pack(f"<QqQ{len(returns)}Q", 2 + len(returns), -512, address, *returns)
        self.records.append(self.event.sample(self.place(), address, chain, perfdata.Misc.USER))

    def write(self, path):
        with open(path, "wb") as file:
            writer = perfdata.Writer(file, [self.event])
            file.writelines(self.records)
            writer.finish({perfdata.Feature.ARCH: perfdata.string("x86_64")})
        return path


def probe_binary(binary, link_addresses, output):
    probes = Probes()
    probes.map_binary(binary)
    for address in link_addresses:
        probes.sample(BASE + address)
    return probes.write(output)


def names(script):
    """From the text of `script -G -F ip,sym`."""
    return [line.split(None, 1)[1] for line in script.splitlines()]
