"""Compile kernels with Numba, and cache their machine code. No other module imports Numba."""

import functools
import hashlib
import inspect
import math
import pickle
import re
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from llvmlite import binding, ir
from numba.core import caching, cgutils, codegen, compiler, registry, serialize, targetconfig
from numba.core.compiler_lock import global_compiler_lock
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin
from numba.misc.appdirs import user_cache_dir

from pyintout._utils import jit
from pyintout._utils.files import write_atomically

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
# Compiled code cannot use a lazily imported name.
_IMPORT_PATTERN = re.compile(r"^from pyintout([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)

_dispatchers: dict[Callable[..., Any], Any] = {}
_registered_functions: set[Callable[..., Any]] = set()


def compile_kernel(kernel: Callable[..., Any]) -> Any:
    """Return a dispatcher that compiles `kernel`, or loads it from the cache, when called."""
    with global_compiler_lock:
        for callee in {*jit.HELPERS, *jit.KERNELS} - _registered_functions:
            if callee in jit.HELPERS:
                _register_helper(callee, callee)
            else:
                _register_kernel(callee)
        if kernel not in _dispatchers:
            source, allocates = jit.KERNELS[kernel]
            options: Any = {
                "error_model": "numpy",  # No test for division by zero, so that loops vectorize.
                "no_cfunc_wrapper": True,
                "no_cpython_wrapper": source is kernel,  # Python never calls a shared helper.
                "pipeline_class": compiler.Compiler if allocates else _InPlaceCompiler,
            }
            _dispatchers[kernel] = numba.njit(nogil=True, _nrt=allocates, **options)(source)
            _dispatchers[kernel]._cache = _KernelCache(source)
        return _dispatchers[kernel]


def find_cache_directory() -> Path:
    """Return the directory of the kernels in use, or raise OSError if one of them is not cached."""
    directories, path = _get_cache_directories(), None
    for dispatcher in _dispatchers.values():
        for signature in dispatcher.signatures:
            paths = dispatcher._cache.get_paths(signature, dispatcher.targetctx)
            if not (path := next(filter(Path.is_file, paths), None)):
                raise OSError(
                    f"cannot write to {' or '.join(map(str, directories))}; set NUMBA_CACHE_DIR "
                    "to a writable directory on a disk with free space"
                )
    return path.parent if path else directories[0]


def _get_cache_directories() -> list[Path]:
    """Return the directories that are searched for machine code; the first writable one gets it."""
    if directory := numba.config.CACHE_DIR:
        return [Path(directory, "pyintout")]
    return [_PACKAGE_DIRECTORY / "__pycache__", Path(user_cache_dir("pyintout", False))]


class _KernelCache(caching.NullCache):
    """One file for each signature of a kernel. An unreadable or unwritable file is a cache miss.

    Numba's own cache ignores a read-only directory, raises on a full disk or a corrupt file, and
    checks only the kernel's own source file, so it would keep old helpers across an upgrade.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = function.__name__
        self._checksum = _compute_source_checksum(Path(inspect.getfile(function)))

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        for path in self.get_paths(sig, target_context):
            # zlib verifies a checksum, so corrupt machine code is never loaded.
            with suppress(OSError, zlib.error):
                fields = pickle.loads(zlib.decompress(path.read_bytes()))
                return compiler.CompileResult._rebuild(target_context, *fields)
        _print_compile_notice()
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        content = zlib.compress(serialize.dumps(cres._reduce()), 1)
        for path in self.get_paths(sig, cres.target_context):
            with suppress(OSError):
                path.parent.mkdir(parents=True, exist_ok=True)
                with write_atomically(path) as temporary_path:
                    temporary_path.write_bytes(content)
                return

    def get_paths(self, signature: Any, context: Any) -> list[Path]:
        versions = sys.implementation.cache_tag, numba.__version__
        options = numba.config.OPT, numba.config.BOUNDSCHECK
        key = (self._checksum, signature, versions, options, context.codegen().magic_tuple())
        name = f"{self._name}-{_hash_value(key)}.kernel"
        return [directory / name for directory in _get_cache_directories()]


def _hash_value(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def _compute_source_checksum(path: Path) -> str:
    """Hash a module, this one, and each module of the package that they import, transitively."""
    paths, digest = [path, Path(__file__)], hashlib.sha256()
    for source_path in paths:
        source, imported_paths = _read_module(source_path)
        digest.update(source.encode())
        paths += [imported for imported in imported_paths if imported not in paths]
    return digest.hexdigest()


@functools.cache
def _read_module(path: Path) -> tuple[str, list[Path]]:
    """Return the source of a module, and the paths of the package's modules that it imports."""
    source, paths = path.read_text("utf-8"), []
    for module, names in _IMPORT_PATTERN.findall(source):
        base = _PACKAGE_DIRECTORY.joinpath(*module.split("."))
        stems = ["__init__", *re.findall(r"\w+", names)] if base.is_dir() else []
        paths += [base.with_suffix(".py"), *(base / f"{stem}.py" for stem in stems)]
    return source, list(filter(Path.is_file, paths))


@functools.cache
def _print_compile_notice() -> None:
    if sys.stderr is not None and sys.stderr.isatty():
        print("pyintout: compiling for first use, which takes a few seconds", file=sys.stderr)


class _InPlaceLibrary(codegen.JITCodeLibrary):
    """LLVM code that is optimized once; Numba's two earlier rounds prune reference counting."""

    def _optimize_functions(self, ll_module: Any) -> None:
        ll_module.data_layout = self.codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass_manager, pass_builder = self.codegen._module_pass_manager()
        pass_manager.run(self._final_module, pass_builder)


class _InPlaceCompiler(compiler.Compiler):
    def define_pipelines(self) -> Any:
        self.state.library = _InPlaceLibrary(self.state.targetctx.codegen(), "kernel")
        self.state.library.enable_object_caching()
        return super().define_pipelines()


class _HelperLibrary(_InPlaceLibrary):
    """LLVM code that is optimized and assembled only as part of the kernels that call it.

    Numba would do both for each function together with all its callees, so once per call level.
    """

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


@functools.cache
def _compile_helper(source: Callable[..., Any], argument_types: Any, allocates: bool) -> Any:
    target, flags = registry.cpu_target, compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.error_model, flags.nrt = "numpy", allocates
    library = _HelperLibrary(target.target_context.codegen(), source.__name__)
    contexts = target.typing_context, target.target_context
    return compiler.compile_extra(*contexts, source, argument_types, None, flags, {}, library)


def _register_helper(callee: Callable[..., Any], source: Callable[..., Any]) -> None:
    """Make compiled code run `source` where it calls `callee`."""

    def infer_signature(argument_types: Any) -> Any:
        allocates = targetconfig.ConfigStack().top().nrt
        return _compile_helper(source, argument_types, allocates).signature

    def emit_call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        helper = _compile_helper(source, signature.args, context.enable_nrt)
        context.add_linking_libs([helper.library])
        return context.call_internal(builder, helper.fndesc, signature, arguments)

    _register_builtin(callee, infer_signature, emit_call)


def _load_kernel(kernel: Callable[..., Any], argument_types: Any) -> tuple[str, Any]:
    """Compile or load `kernel`; return a symbol for it that any process shares, and its types."""
    dispatcher = compile_kernel(kernel)
    dispatcher.compile(argument_types)
    result = dispatcher.overloads[argument_types]
    symbol = f"{kernel.__module__}.{kernel.__name__}.{_hash_value(argument_types)}"
    binding.add_symbol(symbol, result.library.get_pointer_to_function(result.fndesc.mangled_name))
    return symbol, result.signature


def _register_kernel(kernel: Callable[..., Any]) -> None:
    """Make compiled code call the machine code of `kernel`, of which Numba would compile a copy."""

    def emit_call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        load = functools.partial(_load_kernel, kernel, signature.args)
        context.active_code_library._reload_init.add(load)  # Runs before the caller is loaded.
        types, convention = (signature.return_type, signature.args), context.call_conv
        function_type = convention.get_function_type(*types)
        function = cgutils.get_or_insert_function(builder.module, function_type, load()[0])
        status, result = convention.call_function(builder, function, *types, arguments)
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return result

    _register_builtin(kernel, lambda types: _load_kernel(kernel, types)[1], emit_call)


def _register_builtin(
    callee: Callable[..., Any], infer_signature: Callable[[Any], Any], emit: Callable[..., Any]
) -> None:
    class Template(AbstractTemplate):
        def generic(self, argument_types: Any, _keywords: Any) -> Any:
            return infer_signature(argument_types)

    infer_global(callee)(Template)
    lower_builtin(callee, numba.types.VarArg(numba.types.Any))(emit)
    _registered_functions.add(callee)


def _emit_prefetch(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    address = builder.bitcast(builder.gep(data, [arguments[1]]), ir.IntType(8).as_pointer())
    flag = ir.IntType(32)
    function_type = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
    instruction = builder.module.declare_intrinsic("llvm.prefetch", [address.type], function_type)
    read_access, high_locality, data_cache = flag(0), flag(3), flag(1)
    builder.call(instruction, [address, read_access, high_locality, data_cache])
    return context.get_dummy_value()


_register_builtin(jit.prefetch, lambda argument_types: numba.void(*argument_types), _emit_prefetch)
_register_helper(jit.compute_power, lambda base, exponent: math.pow(base, exponent))
