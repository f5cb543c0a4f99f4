"""Compiles and loads LLVM IR text with llvmlite, for the C++ library's kernel cache.

The cache holds a `Compiler` where Python's collector cannot see it, so nothing in this module may
refer back to the cache: the cycle would never be freed.
"""

import itertools
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import llvmlite
import llvmlite.binding as llvm

# The schedule has shaped the loops, so level 1 is enough: it hoists, combines and merges.
_SPEED_LEVEL = 1
# After those passes, code generation is quadratic in the number of loops: 2.8 s for 15,000 lines,
# against 0.6 s with the control flow tidied and no more. Longer modules get only that.
_MOST_OPTIMISED_LINES = 5000
# Position-independent code in the small model reaches its constants without a spare register.
_CODE_GENERATION = {"opt": 2, "reloc": "pic", "codemodel": "small"}


class Compiler:
    """LLVM for this machine's processor. What it loads stays loaded for as long as it lives."""

    def __init__(self, lock: AbstractContextManager[object]) -> None:
        self._lock = lock
        with lock:
            llvm.initialize_native_target()
            llvm.initialize_native_asmprinter()
            triple, cpu = llvm.get_process_triple(), llvm.get_host_cpu_name()
            self.features: str = llvm.get_host_cpu_features().flatten()
            self._machine = llvm.Target.from_triple(triple).create_target_machine(
                cpu, self.features, **_CODE_GENERATION
            )
            # JITLink keeps an object's sections together, which the small model relies on.
            self._jit = llvm.create_lljit_compiler(self._machine, use_jit_link=True)
        versions = (llvmlite.__version__, llvm.llvm_version_info)
        options = (_SPEED_LEVEL, _MOST_OPTIMISED_LINES, _CODE_GENERATION)
        self.identity = repr((versions, options, triple, cpu, self.features))
        # Dropping a tracker unloads its code, and a library's name can never be used again.
        self._trackers: list[object] = []
        self._library_numbers = itertools.count()

    def compile(self, source: str) -> bytes:
        """The object file for a module."""
        with self._optimised(source) as module:
            return bytes(self._machine.emit_object(module))

    def assembly(self, source: str) -> str:
        """What `compile` makes, as text."""
        with self._optimised(source) as module:
            return str(self._machine.emit_assembly(module))

    def load(self, object_file: bytes, symbol: str) -> int:
        """Links an object against this process, and returns the address of `symbol`."""
        library = llvm.JITLibraryBuilder().add_object_img(object_file).add_current_process()
        with self._lock:
            name = f"kernel{next(self._library_numbers)}"
            tracker = library.export_symbol(symbol).link(self._jit, name)
            self._trackers.append(tracker)
        return int(tracker[symbol])

    @contextmanager
    def _optimised(self, source: str) -> Iterator[llvm.ModuleRef]:
        # A context never frees its constants, so each module has its own.
        with (
            self._lock,
            llvm.create_context() as context,
            llvm.parse_assembly(source, context) as module,
        ):
            module.verify()
            module.triple = self._machine.triple
            with self._machine.target_data as layout:
                module.data_layout = str(layout)
            self._run_passes(module, thorough=source.count("\n") <= _MOST_OPTIMISED_LINES)
            yield module

    def _run_passes(self, module: llvm.ModuleRef, *, thorough: bool) -> None:
        # A pass manager crashes if it is run a second time.
        with (
            llvm.create_pipeline_tuning_options(_SPEED_LEVEL) as options,
            llvm.create_pass_builder(self._machine, options) as builder,
            builder.getModulePassManager() if thorough else llvm.ModulePassManager() as passes,
        ):
            passes.add_simplify_cfg_pass()
            passes.run(module, builder)
