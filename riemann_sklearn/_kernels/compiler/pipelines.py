"""Numba pipelines that compile kernels in a fraction of the usual time.

Numba optimises every helper on its own and makes machine code for it, and then does so again
inside each caller. Helpers are only ever inlined, so here they stop at LLVM's intermediate form,
and each kernel is optimised once.
"""

from __future__ import annotations

from typing import Any

from numba.core import codegen, compiler


class _HelperLibrary(codegen.JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class HelperPipeline(compiler.Compiler):
    """Compiles a function for other compiled functions to inline."""

    def compile_extra(self, function: Any) -> Any:
        context = self.state.targetctx
        self.state.library = _HelperLibrary(context.codegen(), function.__qualname__)
        self.state.flags.no_compile = True
        # Numba finds a function's code by its entry point, so any unique built-in can stand in.
        result = super().compile_extra(function)._replace(entry_point=object().__sizeof__)
        context.insert_user_function(result.entry_point, result.fndesc, [result.library])
        return result
