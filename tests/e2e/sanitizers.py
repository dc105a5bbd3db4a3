"""A sanitizer's report fails the test, from whichever process it comes and however that ends."""

import pathlib
import re
import tempfile

import pytest

from servers import SERVER

SANITIZED = SERVER.exists() and bool(re.search(rb"__[at]san_init", SERVER.read_bytes()))
OPTIONS = {"ASAN_OPTIONS": "allocator_may_return_null=1:handle_abort=1",
           "UBSAN_OPTIONS": "print_stacktrace=1",
           "TSAN_OPTIONS": "allocator_may_return_null=1:halt_on_error=1:atexit_sleep_ms=0:"
                           f"suppressions={pathlib.Path(__file__).with_name('thread.supp')}"}
FAULT = re.compile(r"ERROR: \w+Sanitizer|WARNING: ThreadSanitizer|: runtime error: ")


def not_sanitized(reason):
    """Marks a test that cannot work under a sanitizer."""
    return pytest.mark.skipif(SANITIZED, reason=reason)


def expect_no_report(folder):
    reports = []
    for path in folder.iterdir():
        if FAULT.search(text := path.read_text(errors="replace")):
            reports.append(text[:8000])
            path.unlink()
    if reports:
        pytest.fail("\n".join(reports), pytrace=False)


@pytest.fixture(scope="session", autouse=True)
def sanitizer_reports():
    """The folder that every process reports to. Shared servers report their leaks at the end."""
    with tempfile.TemporaryDirectory() as name, pytest.MonkeyPatch.context() as patch:
        folder = pathlib.Path(name)
        folder.chmod(0o1777)
        for variable, options in OPTIONS.items():
            patch.setenv(variable, f"{options}:log_path={folder}/report")
        yield folder
        expect_no_report(folder)


@pytest.fixture(autouse=True)
def no_sanitizer_report(sanitizer_reports):
    yield
    expect_no_report(sanitizer_reports)
