"""Compiling an inner kernel only as a part of the kernels that Python calls.

Numba would optimise and assemble each function, and then again with each function above it.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _CodeForCallers(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        self._shared_module = self._final_module.clone()  # what callers link to
        for final, shared in zip(self._final_module.functions, self._shared_module.functions, strict=True):
            if not final.is_declaration:
                final.linkage = "available_externally"  # so that LLVM does not assemble it
                shared.linkage = "linkonce_odr"


class InnerCompiler(Compiler):
    def define_pipelines(self) -> Any:
        self.state.library = _CodeForCallers(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
        self.state.library.enable_object_caching()
        return super().define_pipelines()
