"""Assembles kernels for real cards, without a driver, and reads what they take."""

import re
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from cuda.bindings import nvrtc
from cuda.core import Linker, LinkerOptions, ObjectCode

from gpuclust.kernels.compiler import OPTIONS

CAPABILITIES = 75, 80, 90, 120


class Usage(NamedTuple):
    registers: int
    spilled_bytes: int
    shared_bytes: int


def _usage(log):
    """The most that any kernel takes, from what ptxas said."""
    assert "registers" in log, log
    patterns = r"Used (\d+) registers", r"(\d+) bytes spill stores", r"(\d+) bytes smem"
    return Usage(*(max(map(int, re.findall(pattern, log)), default=0) for pattern in patterns))


def assemble(ptx, capability):
    options = LinkerOptions(arch=f"sm_{capability}", ptxas_options="-v", no_cache=True)
    linker = Linker(ObjectCode.from_ptx(ptx.encode()), options=options)
    linker.link("cubin")
    return _usage(linker.get_info_log())


def _nvrtc(source, options, capability):
    """The machine code and the log. As in CuPy, NVRTC itself assembles it."""
    _, program = nvrtc.nvrtcCreateProgram(source.encode(), b"kernel.cu", 0, [], [])
    flags = [*options, "-ftz=true", f"-arch=sm_{capability}"]  # CuPy adds the last two
    flags += "--ptxas-options=-v", "--no-cache"
    [status] = nvrtc.nvrtcCompileProgram(program, len(flags), [flag.encode() for flag in flags])
    log = bytes(nvrtc.nvrtcGetProgramLogSize(program)[1])
    nvrtc.nvrtcGetProgramLog(program, log)
    assert status == nvrtc.nvrtcResult.NVRTC_SUCCESS, log.decode()
    cubin = bytes(nvrtc.nvrtcGetCUBINSize(program)[1])
    nvrtc.nvrtcGetCUBIN(program, cubin)
    nvrtc.nvrtcDestroyProgram(program)
    return cubin, log.decode()


@cache
def built(file, capability):
    """The machine code of a file in gpuclust/kernels, and what it takes."""
    cubin, log = _nvrtc(files("gpuclust.kernels").joinpath(file).read_text(), OPTIONS, capability)
    return cubin, _usage(log)


def tensor_loops(listing):
    """For each kernel that nvdisasm lists: the opcodes of its widest loop on the tensor cores."""
    loops = {}
    for name, text in re.findall(r"^\.text\.(\w+):(.*?)(?=^\.text|\Z)", listing, re.S | re.M):
        for branch in re.finditer(r"BRA\S* (?:\S+, )?`\((\S+)\)", text):
            body = text[text.index(f"{branch[1]}:") : branch.start()]  # empty if it goes forward
            opcodes = re.findall(r"/\*[0-9a-f]{4,}\*/\s+(?:@\S+ )?(\w+)", body)
            if {"IMMA", "HMMA"} & set(opcodes):
                loops[name] = max(opcodes, loops.get(name, []), key=len)
    return loops
