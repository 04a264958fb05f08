"""Intel's libipt, as the encoder of test streams and as a second opinion on what they mean."""
import ctypes
from struct import pack, unpack_from

ipt = ctypes.CDLL("libipt.so.2")
for name in ("pt_alloc_encoder", "pt_insn_alloc_decoder", "pt_insn_get_image"):
    getattr(ipt, name).restype = ctypes.c_void_p

KINDS = ("invalid unknown pad psb psbend fup tip pge pgd tnt tnt64 mode pip vmcs cbr tsc tma mtc "
         "cyc stop ovf mnt exstop mwait pwre pwrx ptw").split()
LAYOUTS = dict(pip="Q", vmcs="Q", cbr="B", tsc="Q", tma="HH", mtc="B", cyc="Q", mnt="Q",
               exstop="I", mwait="II", pwre="BB", pwrx="BBB", ptw="QBB", mode="II")
EVENT_PENDING, END_OF_STREAM = 1, -7
CPU_OFFSET, ERRATA_OFFSET, CONFIG_SIZE = 40, 48, 112


def configuration(buffer, cpu=(0, 0, 0)):
    start = ctypes.addressof(buffer)
    config = ctypes.create_string_buffer(
        pack("<QQQ16xIHBB", CONFIG_SIZE, start, start + len(buffer), bool(cpu[0]), *cpu), 512)
    ipt.pt_cpu_errata(ctypes.byref(config, ERRATA_OFFSET), ctypes.byref(config, CPU_OFFSET))
    return config


class Encoder:
    def __init__(self):
        self.buffer = ctypes.create_string_buffer(16)
        self.handle = ctypes.c_void_p(ipt.pt_alloc_encoder(configuration(self.buffer)))
        self.bytes = bytearray()
        self.last_ip = 0

    def __del__(self):
        ipt.pt_free_encoder(self.handle)

    def compressed(self, ip):
        if not ip:
            return pack("<IxxxxQ", 0, 0)
        changed, self.last_ip = ip ^ self.last_ip, ip
        return pack("<IxxxxQ", 1 if changed < 1 << 16 else 2 if changed < 1 << 32 else 3, ip)

    def add(self, kind, *values):
        if kind in ("fup", "tip", "pge", "pgd"):
            payload = self.compressed(*values or [0])
        elif kind in ("tnt", "tnt64"):
            payload = pack("<B7xQ", len(values[0]), int(values[0], 2))
        else:
            payload = pack("<" + LAYOUTS.get(kind, ""), *values)
        self.last_ip *= kind != "psb"
        ipt.pt_enc_sync_set(self.handle, ctypes.c_uint64(0))
        size = ipt.pt_enc_next(self.handle, pack("<I4x56s", KINDS.index(kind), payload))
        assert size > 0, (kind, values, size)
        self.bytes += self.buffer.raw[:size]


def instructions(trace, sections, cpu=(0, 0, 0)):
    """What ran, with None at each error. A section is (path, offset, size, address)."""
    buffer = ctypes.create_string_buffer(bytes(trace), len(trace))
    decoder = ctypes.c_void_p(ipt.pt_insn_alloc_decoder(configuration(buffer, cpu)))
    image = ctypes.c_void_p(ipt.pt_insn_get_image(decoder))
    for path, offset, size, address in sections:
        assert ipt.pt_image_add_file(image, bytes(path), ctypes.c_uint64(offset),
                                     ctypes.c_uint64(size), None, ctypes.c_uint64(address)) == 0
    # Only the address is asked for: libipt 2.0 writes out of bounds when given room to spare.
    found, item, size = [], ctypes.create_string_buffer(256), ctypes.c_size_t(8)
    while (status := ipt.pt_insn_sync_forward(decoder)) != END_OF_STREAM:
        while status >= 0:
            if status & EVENT_PENDING:
                status = ipt.pt_insn_event(decoder, item, size)
            elif (status := ipt.pt_insn_next(decoder, item, size)) >= 0:
                found.append(unpack_from("<Q", item)[0])
        if status == END_OF_STREAM:
            break
        found.append(None)
    ipt.pt_insn_free_decoder(decoder)
    return found
