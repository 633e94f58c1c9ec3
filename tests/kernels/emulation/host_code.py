"""Builds CUDA kernels for the host: .cu sources with g++, and Numba's NVVM IR with LLVM."""

import ctypes
import re
import subprocess
from itertools import product
from pathlib import Path

from llvmlite import binding

_HERE = Path(__file__).parent
# Fortified jumps refuse to change stacks.
_FLAGS = "-std=c++17", "-O1", "-ffp-contract=off", "-U_FORTIFY_SOURCE", "-shared", "-fPIC"
_FAULTS = {1: "only some threads reached a barrier", 2: "only some lanes reached a warp operation"}

# Grids have one dimension, but Numba reads all three.
_UNUSED_AXES = list(product(("tid", "ctaid", "ntid"), "yz"))
# What scheduler.cpp and the C library call NVVM's intrinsics. Any other fails the build.
_HOST_NAMES = {
    "llvm.nvvm.read.ptx.sreg.tid.x": "emulated_thread",
    "llvm.nvvm.read.ptx.sreg.ctaid.x": "emulated_block",
    "llvm.nvvm.read.ptx.sreg.ntid.x": "emulated_block_threads",
    "llvm.nvvm.barrier0": "emulated_barrier",
    "llvm.nvvm.mul.rn.d": "emulated_mul",
    **{
        f"llvm.nvvm.read.ptx.sreg.{register}.{axis}": f"emulated_{register}_{axis}"
        for register, axis in _UNUSED_AXES
    },
    "__nv_fabs": "llvm.fabs.f64",
    "__nv_isnand": "emulated_isnan",
}
_INTRINSICS = """
define double @emulated_mul(double %a, double %b) {
  %product = fmul double %a, %b
  ret double %product
}
define i32 @emulated_isnan(double %x) {
  %is_nan = fcmp uno double %x, %x
  %flag = zext i1 %is_nan to i32
  ret i32 %flag
}
""" + "".join(
    f"define i32 @emulated_{register}_{axis}() {{ ret i32 {int(register == 'ntid')} }}\n"
    for register, axis in _UNUSED_AXES
)


def _for_host(text):
    text = re.sub(r"^(target |!nvvm).*$", "", text, flags=re.MULTILINE)
    for name, host_name in _HOST_NAMES.items():
        text = text.replace(f'@"{name}"', f'@"{host_name}"')
    return binding.parse_assembly(text)


def _entry_for(kernel):
    kinds = [str(argument.type) for argument in kernel.arguments]
    loads = [
        f"%slot{k} = getelementptr ptr, ptr %pointers, i64 {k}\n"
        f"%place{k} = load ptr, ptr %slot{k}\n%value{k} = load {kind}, ptr %place{k}\n"
        for k, kind in enumerate(kinds)
    ]
    values = ", ".join(f"{kind} %value{k}" for k, kind in enumerate(kinds))
    return (
        f'declare void @"{kernel.name}"({", ".join(kinds)})\n'
        f"define void @enter(ptr %pointers) {{\n{''.join(loads)}"
        f'call void @"{kernel.name}"({values})\nret void\n}}'
    )


class HostBuilder:
    """Each build gives the address of an entry, for `run`."""

    def __init__(self, folder):
        self._folder, self._engines, self._libraries = folder, [], {}
        self._scheduler = self._build("scheduler", (_HERE / "scheduler.cpp").read_text())
        binding.load_library_permanently(self._scheduler._name)
        binding.initialize_native_target()
        binding.initialize_native_asmprinter()

    def _build(self, name, source, *more):
        library = self._folder / f"{name}.so"
        command = "g++", *_FLAGS, "-o", library, "-x", "c++", "-", "-x", "none", *more
        subprocess.run(command, input=source, text=True, check=True)
        return ctypes.CDLL(str(library))

    def from_cuda(self, source, name):
        if source not in self._libraries:
            names = re.findall(r"__global__ void\s+(?:__launch_bounds__\(.*\)\s+)?(\w+)\(", source)
            text = source + "".join(f"\nENTRY({kernel})" for kernel in names)
            more = "-include", _HERE / "cuda_shim.h", self._scheduler._name
            self._libraries[source] = self._build(f"kernels{len(self._libraries)}", text, *more)
        return ctypes.cast(self._libraries[source][f"enter_{name}"], ctypes.c_void_p).value

    def from_nvvm(self, texts):
        """`texts` are the modules that Numba hands to NVVM for one kernel."""
        [name] = re.findall(r'@"([^"]+)", !"kernel"', "".join(texts))
        module = binding.parse_assembly(_INTRINSICS)
        for text in texts:
            module.link_in(_for_host(text))
        module.link_in(binding.parse_assembly(_entry_for(module.get_function(name))))
        missing = {function.name for function in module.functions if function.is_declaration}
        unknown = {name for name in missing if not re.match(r"emulated_|llvm\.(?!nvvm)", name)}
        assert not unknown, f"the emulator lacks {unknown}"
        machine = binding.Target.from_default_triple().create_target_machine(opt=0, jit=True)
        module.triple = machine.triple
        engine = binding.create_mcjit_compiler(module, machine)
        engine.finalize_object()
        self._engines.append(engine)
        return engine.get_function_address("enter")

    def run(self, entry, numbers, blocks, threads, backwards):
        """`numbers` are the parameters, as NumPy scalars."""
        cells = [ctypes.create_string_buffer(number.tobytes(), 8) for number in numbers]
        pointers = (ctypes.c_void_p * len(cells))(*map(ctypes.addressof, cells))
        fault = self._scheduler.run_grid(
            ctypes.c_void_p(entry), pointers, blocks, threads, backwards
        )
        assert not fault, _FAULTS[fault]
