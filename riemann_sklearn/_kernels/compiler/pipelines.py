"""Numba pipelines that compile kernels in a fraction of the usual time.

Numba optimises every helper on its own and makes machine code for it, and then does so again
inside each caller. Helpers are only ever inlined, so here they stop at LLVM's intermediate form,
and each kernel is optimised once. That form is kept short, since all later work grows with it.
"""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba.core import cgutils, codegen, compiler, lowering, typed_passes, types
from numba.core.compiler_machinery import register_pass

#: Passes for what no kernel has: ``with`` blocks, closures, array expressions and the like.
_IDLE_PASSES = {
    "with_lifting",
    "inline_closure_likes",
    "make_function_op_code_to_jit_function",
    "literal_unroll",
    "inline_overloads",
    "nopython_rewrites",
    "LiteralPropagation",
}


class _Lower(lowering.Lower):
    """Lowers a loop over a range to a plain counter, in a fifth of Numba's instructions."""

    def lower_expr(self, result: Any, expr: Any) -> Any:
        builder = self.builder
        if expr.op == "getiter" and result == types.range_iter64_type:
            start, stop, step = cgutils.unpack_tuple(builder, self.loadvar(expr.value.name))
            counter = cgutils.alloca_once_value(builder, start)
            return cgutils.make_anonymous_struct(builder, [counter, stop, step, counter])
        if expr.op == "iternext" and self.typeof(expr.value.name) == types.range_iter64_type:
            counter, stop, step = cgutils.unpack_tuple(builder, self.loadvar(expr.value.name), 3)
            index = builder.load(counter)
            builder.store(builder.add(index, step, flags=["nsw"]), counter)
            rises, below, above = (
                builder.icmp_signed("<", *pair)
                for pair in [(step.type(0), step), (index, stop), (stop, index)]
            )
            is_valid = builder.select(rises, below, above)
            return cgutils.make_anonymous_struct(builder, [index, is_valid])
        return super().lower_expr(result, expr)

    def post_lower(self) -> None:
        """Let LLVM unroll only loops of known length. Others gain nothing, and treble in size."""
        super().post_lower()
        option = self.module.add_metadata(["llvm.loop.unroll.runtime.disable"])
        loop = ir.MDValue(self.module, [], str(len(self.module.metadata)))
        loop.operands = loop, option
        for block in self.function.blocks:
            if block.terminator and block.terminator.opname == "br":
                block.terminator.set_metadata("llvm.loop", loop)

    def delvar(self, name: str) -> None:
        if self.context.enable_nrt:  # Else nothing is counted, and so nothing is released.
            super().delvar(name)


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):
    _name, lowering_class = "riemann_sklearn_lowering", _Lower


class _KernelLibrary(codegen.JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout


class _LightLibrary(_KernelLibrary):
    def _optimize_final_module(self) -> None:
        found = self._codegen._module_pass_manager(opt=1)
        passes, *builder = found if isinstance(found, tuple) else [found]  # Numba 0.61 has none.
        passes.run(self._final_module, *builder)


class _HelperLibrary(_KernelLibrary):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class KernelPipeline(compiler.Compiler):
    """Compiles a function that Python calls."""

    _library: type = _KernelLibrary

    def define_pipelines(self) -> list[Any]:
        state = self.state
        state.library = self._library(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        manager = compiler.DefaultPassBuilder.define_nopython_pipeline(state)
        manager.passes = [
            (_Lowering if step is typed_passes.NativeLowering else step, description)
            for step, description in manager.passes
            if step.name() not in _IDLE_PASSES
        ]
        return [manager]


class LightPipeline(KernelPipeline):
    """Compiles a kernel that has no loops for LLVM to vectorise or to unroll."""

    _library = _LightLibrary


class HelperPipeline(KernelPipeline):
    """Compiles a function for other compiled functions to inline."""

    _library = _HelperLibrary

    def compile_extra(self, function: Any) -> Any:
        self.state.flags.no_compile = True
        # Numba finds a function's code by its entry point, so any unique built-in can stand in.
        result = super().compile_extra(function)._replace(entry_point=object().__sizeof__)
        context = self.state.targetctx
        context.insert_user_function(result.entry_point, result.fndesc, [result.library])
        return result
