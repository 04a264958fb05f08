"""How perf describes each trace unit: its event, its AUXTRACE_INFO and its machine."""
from argparse import Namespace
from struct import pack
from typing import NamedTuple

from perfdata import TIME_MULT, TIME_SHIFT, TIME_ZERO

TRACE_PMU = 8
CLOCK = [TRACE_PMU, TIME_SHIFT, TIME_MULT, TIME_ZERO, 1]
# In the order of enum unit_kind in model/settings.h.
TARGETS = {"pt": "x86_64", "bts": "x86_64", "lbr": "x86_64", "etm": "aarch64", "ete": "aarch64"}
# In the order of enum trace_clock there.
CLOCKS = ["foreign", "kernel", "zero"]
CPU_IDS = {"x86_64": "GenuineIntel,6,94,3", "aarch64": "0x00000000410fd0c0"}


class Unit(NamedTuple):
    pmu: str
    terms: list[str]
    config: int
    info: bytes
    aux_flags: int = 0


def auxtrace_info(kind: int, words: list[int]) -> bytes:
    return pack(f"<I4x{len(words)}Q", kind, *words)


def intel_pt(options: Namespace) -> Unit:
    cyc, mtc, tsc, no_return_compression, mtc_period = 1 << 1, 1 << 9, 1 << 10, 1 << 11, 15 << 14
    switch_records = 0 if options.per_thread else 2 if options.unprivileged else 3
    tsc_per_crystal, nominal_ratio = [200, 2], 24
    info = [*CLOCK, tsc, no_return_compression, switch_records, bool(options.snapshot),
            not options.per_thread, mtc, mtc_period, *tsc_per_crystal, cyc, nominal_ratio, 0, 0]
    terms = ["cyc"] * options.cycle_counts + [f"psb_period={options.psb_period}"]
    terms += ["mtc=0"] * options.no_mtc
    config = 0xE601 | cyc * options.cycle_counts | options.psb_period << 24
    config &= ~((mtc | mtc_period) * options.no_mtc)
    return Unit("intel_pt", terms, config, auxtrace_info(1, info))


def intel_bts(_: Namespace) -> Unit:
    return Unit("intel_bts", [], 0, auxtrace_info(2, [*CLOCK, 0]))


def coresight(options: Namespace) -> Unit:
    # Each term's bit in the event's config and in TRCCONFIGR.
    bits = {"cycacc": (12, 4), "contextid": (14, 6), "timestamp": (28, 11), "retstack": (29, 12)}
    terms = (["cycacc"] * options.cycle_counts + ["retstack"] * options.return_stack
             + ["contextid", "timestamp"] * (not options.per_thread))
    config, register = (sum(1 << bits[term][side] for term in terms) for side in (0, 1))
    # TRCIDR0, 1, 2 and 8, TRCAUTHSTATUS and, for ETE, TRCDEVARCH.
    if options.unit == "ete":
        magic, identity = 0x50, [0x2801CEA1, 0x4100FFF0, 0x50001088, 0, 0xCC, 0x47705A13]
    else:
        magic, identity = 0x40, [0x28000EA1, 0x4100F420, 0x20001088, 0, 0xCC]
    info = [1, TRACE_PMU << 32 | options.cpus, 0]
    for cpu in range(options.cpus):
        info += [magic * 0x0101010101010101, cpu, 2 + len(identity), register, 0x10 + 2 * cpu,
                 *identity]
    unformatted = 0x100 if options.unit == "ete" else 0
    return Unit("cs_etm", terms, config, auxtrace_info(3, info), unformatted)


def describe(options: Namespace) -> Unit | None:
    """None for LBR, which writes no trace."""
    makers = {"pt": intel_pt, "bts": intel_bts, "etm": coresight, "ete": coresight}
    return makers[options.unit](options) if options.unit in makers else None
