"""As much of Cython's pure-Python mode as the engine uses, in terms that mypy can check."""

import builtins
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

_T = TypeVar("_T")

bint: TypeAlias = bool
double: TypeAlias = builtins.float
float: TypeAlias = builtins.float
int: TypeAlias = builtins.int
longlong: TypeAlias = builtins.int
p_char: TypeAlias = Any
p_void: TypeAlias = Any
ushort: TypeAlias = builtins.int
void: TypeAlias = None

NULL: Any

def cclass(definition: _T) -> _T: ...
def cfunc(definition: _T) -> _T: ...
def ccall(definition: _T) -> _T: ...
def final(definition: _T) -> _T: ...
def inline(definition: _T) -> _T: ...
def exceptval(value: Any = ..., *, check: bool = ...) -> Callable[[_T], _T]: ...
def cast(kind: type[_T], value: Any) -> _T: ...
def declare(kind: type[_T], value: Any = ..., *, visibility: str = ...) -> _T: ...
