"""The package as a user calls it. `SETITEM_CONFORMANCE` names the command, unless the wheel is installed."""

import os
import re
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from setitem_conformance import assert_conforms

FEW = {"count": 200, "options": ["--size=small"]}


def assign(x, index, value):
    print("noise on standard output")
    x[index] = value
    return x


def goes_backwards(index):
    return any(isinstance(item, slice) and (item.step or 1) < 0 for item in index)


def forwards_only(x, index, value):
    if goes_backwards(index):
        raise NotImplementedError("no way back")
    return assign(x, index, value)


def failure(function, **options):
    with pytest.raises(AssertionError) as raised:
        assert_conforms(function, **{**FEW, **options})
    return str(raised.value)


@pytest.mark.parametrize("profile", ["numpy", "array-api"])
def test_numpy_conforms_on_every_test(profile, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert_conforms(assign, profile=profile, count=300, seed=3)
    assert " 0 failed, 0 unsupported" in capsys.readouterr().out
    assert not list(tmp_path.iterdir())


def test_a_reproducer_runs_as_printed():
    report = failure(forwards_only)
    assert "FAIL S3: wrongly refused" in report and report.count("FAIL") == 1
    code = report[report.index("  import numpy") : report.index("  NotImplementedError")].replace("\n  ", "\n").strip()
    folders = os.pathsep.join(sys.path)
    ran = subprocess.run([sys.executable, "-c", code], check=False, capture_output=True, env={"PYTHONPATH": folders})
    assert ran.stderr.endswith(b"NotImplementedError: no way back\n")


def test_a_draft_is_a_file_of_known_differences_until_it_is_stale(tmp_path):
    known = tmp_path / "with space.toml"
    failure(forwards_only, options=["--size=small", f"--draft-known={known}"])
    assert_conforms(forwards_only, known=known, seed=1, **FEW)
    with pytest.warns(UserWarning, match="stale entry"):
        assert_conforms(assign, known=known, **FEW)


@pytest.mark.parametrize(
    ("mischief", "verdict"),
    [(lambda: os.kill(os.getpid(), signal.SIGKILL), "crash"), (lambda: time.sleep(60), "timeout")],
)
def test_a_closure_that_crashes_or_hangs_is_a_failure(mischief, verdict):
    def sometimes(x, index, value):
        return mischief() if goes_backwards(index) else assign(x, index, value)

    report = failure(sometimes, count=12, seed=2, options=["--size=small", "--timeout=1", "--patience=2"])
    assert f": {verdict}" in report and " 0 passed" not in report


def test_a_write_before_an_exception_is_seen():
    def hasty(x, index, value):
        try:
            return assign(x, index, value)
        except IndexError:
            x[...] = 7
            raise

    assert "FAIL E2: changed on error" in failure(hasty)


def test_dtypes_limit_the_tests():
    def narrowing(x, index, value):
        return assign(x, index, value).astype("float32" if x.dtype == "float64" else x.dtype)

    assert "the result is float32[" in failure(narrowing, dtypes=["float64"])
    assert_conforms(narrowing, dtypes=[np.float32, "int8"], **FEW)


def test_a_check_that_cannot_run_is_no_verdict():
    assert "returned None" in failure(lambda x, index, value: None, count=5)
    for options, cause in [
        ({"profile": "jax"}, "array-api"),
        ({"known": "absent"}, "absent"),
        ({"count": 0}, "judged"),
    ]:
        with pytest.raises(RuntimeError, match=cause):
            assert_conforms(assign, **options)


def loses_the_sign_of_zero(x, index, value):
    x[index] = value
    if x.dtype.kind == "f":
        x[x == 0] = 0
    return x


def stores(number):
    def also_stores(x, index, value):
        x = loses_the_sign_of_zero(x, index, value)
        if x.dtype.kind == "f" and any(isinstance(item, slice) for item in index):
            x.flat[np.arange(x.size).reshape(x.shape)[index].ravel()[-1:]] = number
        return x

    return also_stores


def test_a_drafted_entry_hides_no_other_fault(tmp_path):
    known, floats = tmp_path / "known.toml", {"dtypes": ["float16", "float32"], "count": 600}
    failure(loses_the_sign_of_zero, options=["--size=small", f"--draft-known={known}"], **floats)
    assert set(re.findall("differs = (.*)", known.read_text())) == {'["sign of zero"]'}
    assert_conforms(loses_the_sign_of_zero, known=known, options=["--size=small"], **floats)
    more = tmp_path / "more.toml"
    report = failure(stores(42), known=known, options=["--size=small", f"--draft-known={more}"], **floats)
    assert "is 42.0, not" in report and "stores 42" in more.read_text()

    known.write_text(known.read_text() + more.read_text())
    assert_conforms(stores(42), known=known, options=["--size=small"], **floats)
    assert "is 43.0, not" in failure(stores(43), known=known, **floats)


def passes_by_rule(report):
    return {rule: int(passed) for rule, passed in re.findall(r"(?m)^([A-Z]\d+) .{35} *(\d+)", report)}


@pytest.mark.parametrize("views", [False, True])
def test_only_what_reaches_the_function_is_counted(views, capsys):
    assert_conforms(reads_first, views=views, **FEW)
    table, untested = capsys.readouterr().out.split("not tested", 1)
    for rule, is_tested in {"S3": True, "S10": True, "M2": views, "M5": views, "S9": views, "I5": False}.items():
        assert (passes_by_rule(table).get(rule, 0) > 0, f" {rule} " not in untested) == (is_tested, is_tested), rule


def reads_first(x, index, value):
    x[index] = value.copy()
    return x


def zeroes_first(x, index, value):
    np.empty_like(x)[index] = value
    x[index] = 0
    return reads_first(x, index, value)


def writes_to_a_dense_copy(x, index, value):
    reads_first(np.asarray(x, order="C"), index, value)
    return x


@pytest.mark.parametrize(("function", "rule"), [(zeroes_first, "S9"), (writes_to_a_dense_copy, "M2")])
def test_views_show_faults_that_copies_hide(function, rule):
    some = {"count": 400, "dtypes": ["int32"], "options": ["--size=small"]}
    assert_conforms(function, **some)
    report = failure(function, views=True, **some)
    assert f"FAIL {rule}: wrong value" in report
    code, actual = re.search(r"(?ms)^  (import numpy.*?print\(x\))$.*?actual +(.*?)$", report).groups()
    code = code.replace("\n  ", "\n").replace("print(x)", "print(x.ravel().tolist())")
    ran = subprocess.check_output(
        [sys.executable, "-c", code], env={"PYTHONPATH": os.pathsep.join(sys.path)}, text=True
    )
    assert ran.strip() == actual


def test_one_error_is_one_group():
    def misspelt(x, index, value):
        x[tuple(item.tolist() for item in index)] = value
        return x

    report = failure(misspelt)
    assert report.count("FAIL") == 1 and "AttributeError" in report and report.count("\n  or  ") > 1


def test_a_slow_function_keeps_to_its_budget_and_its_first_call_is_not_timed(capsys):
    calls = []

    def compiles(x, index, value):
        time.sleep(0.05 if calls else 2.5)
        calls.append(index)
        return assign(x, index, value)

    assert_conforms(compiles, count=10**6, budget=1, options=["--size=small", "--timeout=2"])
    output, errors = capsys.readouterr()
    assert "stopped after its budget of 1 s" in output and " 1 passed," not in output
    assert re.match(r"progress: \d+ of 1000000 tests", errors)
