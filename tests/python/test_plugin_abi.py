"""Compares the plugin's declarations of ONNX Runtime's interface with that runtime's headers.

The structs of abi.h are declared again under other names, after the real headers, and the compiler
is asked whether each member has the real one's offset and type.
"""

import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PLUGIN = ROOT / "bindings/onnxruntime"
ABI = (PLUGIN / "abi.h").read_text()
DEPS = Path(os.environ.get("PATCHKERN_DEPS", ROOT / ".deps"))
REAL = next(DEPS.glob("onnxruntime/include/**/onnxruntime_c_api.h"), None)

WRITTEN_BY_THE_PLUGIN = {"OrtEp", "OrtEpFactory", "OrtNodeComputeInfo", "OrtNodeFusionOptions"}
EXPORTS = {
    "pk_ort_create_factories": "CreateEpApiFactoriesFn",
    "pk_ort_release_factory": "ReleaseEpApiFactoryFn",
}
ENUM = r"typedef enum \{(.*?)\} (\w+);"
TABLE = r"^(?:typedef )?(struct|union) (\w+) \{(.*?)^\}"
MEMBER = r"\(\*([A-Z]\w+)\)|^    \w+ (\w+);"

needs_headers = pytest.mark.skipif(REAL is None, reason=f"{DEPS} lacks ONNX Runtime's headers")


def compiler(source, *flags):
    command = [os.environ.get("CC", "cc"), *flags, "-x", "c", "-"]
    return subprocess.run(command, input=source, capture_output=True, text=True)


def members(body):
    return [function or field for function, field in re.findall(MEMBER, body, re.M)]


def require(condition, name):
    return f'_Static_assert({condition}, "{name} differs");'


def same_type(ours, real):
    return f"__builtin_types_compatible_p(__typeof__({ours}), __typeof__({real}))"


def enum_checks(declarations):
    for body, name in re.findall(ENUM, declarations, re.S):
        yield require(f"sizeof({name}) == sizeof(enum {{ ours_{name} }})", name)
        for enumerator in body.split(","):
            constant, value = enumerator.strip().split(" = ")
            yield require(f"{constant} == {value}", constant)


def table_checks(declarations):
    for kind, name, body in re.findall(TABLE, declarations, re.S | re.M):
        ours = f"ours_{name}"
        yield f"typedef {kind} {{{body}}} {ours};"
        if name in WRITTEN_BY_THE_PLUGIN:
            yield require(f"sizeof({ours}) >= sizeof({name})", f"the size of {name}")
        for member in members(body):
            offsets = f"offsetof({ours}, {member}) == offsetof({name}, {member})"
            yield require(offsets, f"the offset of {member}")
            types = same_type(f"(({ours} *)0)->{member}", f"(({name} *)0)->{member}")
            yield require(types, f"the type of {member}")


def export_checks(declarations):
    for ours, real in EXPORTS.items():
        yield re.search(rf"typedef [^;]*\b{ours}\([^;]*;", declarations)[0]
        yield require(same_type(f"{ours} *", real), ours)


def differences(header):
    """The compiler's complaints."""
    declarations = compiler(re.sub(r"#include .*", "", header), "-E", "-P").stdout
    lines = ["#include <stddef.h>", f'#include "{REAL}"']
    for checks in enum_checks, table_checks, export_checks:
        lines += checks(declarations)
    return compiler("\n".join(lines), "-fsyntax-only").stderr


@needs_headers
def test_every_declaration_matches_the_runtime():
    assert differences(ABI) == ""


@needs_headers
@pytest.mark.parametrize(
    ("right", "wrong", "complaint"),
    [
        ("PK_ORT_AT(93,", "PK_ORT_AT(92,", "the offset of ReleaseStatus"),
        ("unused_between[3]", "unused_between[2]", "the offset of IsStreamAware"),
        ("int line", "size_t line", "the type of Logger_LogMessage"),
        ("bool drop_constant", "int drop_constant", "the type of drop_constant_initializers"),
        ("unused[64]", "unused[1]", "the size of OrtEp"),
        ("ORT_OP_ATTR_STRING = 5", "ORT_OP_ATTR_STRING = 4", "ORT_OP_ATTR_STRING"),
        ("release_factory(OrtEpFactory *)", "release_factory(void)", "pk_ort_release_factory"),
    ],
)
def test_a_wrong_declaration_is_caught(right, wrong, complaint):
    assert f"{complaint} differs" in differences(ABI.replace(right, wrong))


def test_the_functions_that_are_compared_are_those_that_are_called():
    sources = "".join(path.read_text() for path in PLUGIN.rglob("*.c"))
    called = set(re.findall(r"->([A-Z]\w+)", sources))
    tables = re.findall(TABLE, ABI, re.S | re.M)
    theirs = [body for _, name, body in tables if name not in WRITTEN_BY_THE_PLUGIN]
    assert called == set(members("".join(theirs)))
