"""The two packages' stubs follow their functions, and each literal is a value that is taken.

A result's type depends on `return_indices` and on the kind of input, which takes an overload for each. They are written
from the signatures: renew them with `python -m tests.test_types`.
"""

import ast
import copy
import re
from pathlib import Path
from typing import get_args

import pytest

import fastpool
from fastpool._check import arguments

pytestmark = pytest.mark.structure

PACKAGE = Path(fastpool.__file__).parent
HEADER = """# Written by `python -m tests.test_types`, from the functions' own signatures.
# mypy: disable-error-code="overload-overlap,overload-cannot-match"
# ruff: noqa: E501, I001
# fmt: off
"""
ARRAYS = """class _Lazy(Protocol):
    def compute_chunk_sizes(self) -> Any: ...

_Masked: TypeAlias = np.ma.MaskedArray[Any, np.dtype[Any]]
"""
LAZY = ("max_pool", "avg_pool", "lp_pool", "pyramid", "segment_pool", "rolling_pool")  # besides the any-axes functions


def signature(function, name, input, result, indices=None, positional=False):
    """With that type of input, and of `return_indices` if it has one. True has no default."""
    args = copy.deepcopy(function.args)
    args.kwarg, args.args[0].annotation = None, ast.Name(input)
    names = [arg.arg for arg in args.args]
    if indices == "Literal[True]" and "return_indices" in names:
        behind = len(names) - names.index("return_indices")
        if not positional:
            args.kwonlyargs[:0], args.kw_defaults[:0] = args.args[-behind:], args.defaults[-behind:]
            args.args, args.defaults = args.args[:-behind], args.defaults[:-behind]
        else:
            args.defaults = args.defaults[len(args.defaults) - behind + 1 :]
    args.defaults, args.kw_defaults = ([ast.Name("...")] * len(own) for own in (args.defaults, args.kw_defaults))
    for place, arg in enumerate(args.args + args.kwonlyargs, -len(args.args)):
        if arg.arg == "return_indices":
            arg.annotation = ast.Name(indices)
            if indices == "Literal[True]" and place >= 0:
                args.kw_defaults[place] = None
    return f"@overload\ndef {name}({ast.unparse(args)}) -> {result}: ..."


def by_method(function, name):
    """One name of a statistic gives an array, and a list of them a dict. A name is a sequence too, so it goes first."""
    method = function.args.args[1].annotation
    if not isinstance(method, ast.BinOp) or function.args.args[1].arg != "method":
        yield from overloads(function, name)
        return
    one, several = copy.deepcopy(function), copy.deepcopy(function)
    one.args.args[1].annotation, several.args.args[1].annotation = method.left, method.right
    yield from overloads(one, name)
    yield signature(several, name, "ArrayLike | _Lazy", "dict[str, Any]", "Literal[False]")


def overloads(function, name):
    own = {arg.arg: arg for arg in function.args.args + function.args.kwonlyargs}
    plain = ast.unparse(function.args.args[0].annotation)
    kinds = [("_Masked", "_Masked")] * ("fill_value" in own and plain != "Tensor")
    kinds.append((plain, "Tensor" if plain == "Tensor" else "Array"))
    family = name.lstrip("_").removesuffix("Nd")
    if plain != "Tensor" and ("padding_mode" in own and "input" in own or family in LAZY):
        yield signature(function, name, "_Lazy", "list[Any]" if name == "pyramid" else "Any", "Literal[False]")
    for input, result in kinds:
        yield signature(function, name, input, f"list[{result}]" if name == "pyramid" else result, "Literal[False]")
        pair = f"tuple[{result}, {kinds[-1][1]}]"
        for positional in [False, True][
            : ("return_indices" in own) + (own.get("return_indices") in function.args.args)
        ]:
            yield signature(function, name, input, pair, "Literal[True]", positional)
        if "return_indices" in own:
            yield signature(function, name, input, f"{result} | {pair}", "bool")


def stub_for(package):
    """A function that needs no overload is imported as it is. Those of several ranks share theirs."""
    source, known, lines = ast.parse((package / "__init__.py").read_text()), {}, []
    for statement in source.body:
        if isinstance(statement, ast.Assign):
            lines.append(ast.unparse(statement))
        if not isinstance(statement, ast.ImportFrom) or not statement.module:
            continue
        module = ast.parse((package / f"{statement.module.replace('.', '/')}.py").read_text())
        functions = {node.name: node for node in module.body if isinstance(node, ast.FunctionDef)}
        for name in (alias.name for alias in statement.names):
            function = functions.get(name) or functions.get(f"_{name[:-2]}Nd")
            written = (
                list(by_method(function, function.name))
                if function and function.args.args and function.args.args[0].arg == "input"
                else []
            )
            if len(written) < 2:
                lines.append(f"from .{statement.module} import {name} as {name}")
            elif function.name not in known:
                known[function.name] = written
            if len(written) > 1 and function.name != name:
                lines.append(f"{name} = {function.name}")
    body = "\n".join(
        [*(line for written in known.values() for line in written), *(x for x in lines if " import " not in x)]
    )
    exports = "".join(f"{line}\n" for line in lines if " import " in line)
    aliases = ", ".join(name for name in arguments.__annotations__ if re.search(rf"\b{name}\b", body))
    containers = ", ".join(name for name in ("Mapping", "Sequence") if f"{name}[" in body)
    if package == PACKAGE:
        imports = "from typing import Any, Literal, Protocol, TypeAlias, overload\n"
        imports += "import numpy as np\nfrom numpy.typing import ArrayLike, DTypeLike\n"
        imports += f"from ._check.arguments import {aliases}\nfrom ._check.arrays import Array\n"
        body = f"{ARRAYS}\n{body}"
    else:
        imports = "from typing import Literal, overload\nfrom torch import Tensor\n"
        imports += f"from .._check.arguments import {aliases}\n"
    return f"{HEADER}from collections.abc import {containers}\n{imports}{exports}\n{body}\n"


@pytest.mark.parametrize("package", [PACKAGE, PACKAGE / "torch"], ids=lambda package: package.name)
def test_the_stub_is_current(package):
    assert (package / "__init__.pyi").read_text() == stub_for(package)


@pytest.mark.parametrize(
    ("name", "keyword", "alias", "options"),
    [
        ("mean_pool", "padding", "NamedPadding", {}),
        ("mean_pool", "padding_mode", "Border", {}),
        ("mean_pool", "rounding", "Rounding", {}),
        ("quantile_pool", "method", "Interpolation", {"q": 0.5}),
    ],
)
def test_a_literal_lists_what_the_error_does(name, keyword, alias, options):
    literals = get_args(getattr(arguments, alias))
    for value in literals:
        assert getattr(fastpool, name)([4], kernel_size=1, **options, **{keyword: value}).tolist() == [4]
    with pytest.raises(ValueError) as caught:
        getattr(fastpool, name)([4], kernel_size=1, **options, **{keyword: "other"})
    assert str(caught.value).split("'")[1::2] == [*literals, "other"]


if __name__ == "__main__":
    for package in PACKAGE, PACKAGE / "torch":
        (package / "__init__.pyi").write_text(stub_for(package))
