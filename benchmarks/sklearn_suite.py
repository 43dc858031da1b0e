"""Run scikit-learn's own tests, from its installed package, with lineal's classes swapped in.

`python -m benchmarks.sklearn_suite [pytest's arguments]`. It counts the cases that make or fit a
swapped class, gives each failure its reason, and fails below the goal or where one has no reason.
"""

import functools
import random
import sys
from collections import Counter, defaultdict
from pathlib import Path

import pytest
import sklearn
from sklearn import linear_model, preprocessing

import lineal
from benchmarks.sklearn_failures import reason_for

GOAL, MOST_CASES = 0.77, 16
FILES = [
    "linear_model/tests/test_base.py",
    "linear_model/tests/test_ridge.py",
    "linear_model/tests/test_coordinate_descent.py",
    "linear_model/tests/test_sparse_coordinate_descent.py",
    "linear_model/tests/test_logistic.py",
    "linear_model/tests/test_common.py",
    "preprocessing/tests/test_data.py",
]
NAMESAKES = {
    name: getattr(module, name)
    for module in (linear_model, preprocessing)
    for name in lineal.__all__
    if name in module.__all__
}


class Swap:
    """A pytest plugin. Only the tests see lineal's classes: scikit-learn's code keeps its own."""

    def __init__(self):
        self.used, self.passed, self.failed = False, [], []

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self):
        with pytest.MonkeyPatch.context() as patch:
            for name, theirs in NAMESAKES.items():
                ours = getattr(lineal, name)
                for method in ("__init__", "fit"):
                    setattr(ours, method, self._watched(getattr(ours, method)))
                for module in (theirs.__module__, theirs.__module__.split("._")[0]):
                    patch.setattr(sys.modules[module], name, ours)
            return (yield)

    def pytest_collection_modifyitems(self, items):
        functions = defaultdict(list)
        for item in items:
            functions[item.path, item.originalname].append(item)
        items[:] = [
            item
            for cases in functions.values()
            for item in random.Random(0).sample(cases, min(len(cases), MOST_CASES))
        ]

    def pytest_runtest_logstart(self):
        self.used = False

    def pytest_runtest_logreport(self, report):
        if self.used and report.failed:
            self.failed.append(report)
        elif self.used and report.passed and report.when == "call":
            self.passed.append(report)

    def _watched(self, method):
        @functools.wraps(method)
        def watched(*args, **kwargs):
            self.used = True
            return method(*args, **kwargs)

        return watched


def main():
    swap, root = Swap(), Path(sklearn.__file__).parent
    quiet = ["-qq", "--tb=line", "--no-summary", "-p", "no:cacheprovider", "-W", "ignore"]
    files = [str(root / name) for name in FILES]
    status = pytest.main([*files, "--rootdir", str(root), *quiet, *sys.argv[1:]], [swap])
    if status not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
        return status
    reasons = Counter()
    for report in swap.failed:
        reason = reason_for(report.nodeid)
        reasons[reason] += 1
        if reason is None:
            print(report.nodeid, " ".join(report.longrepr.reprcrash.message.split())[:200])
    print()
    for reason, count in sorted(reasons.items(), key=str):
        print(f"{count:5}  {reason or 'no known reason'}")
    passed, total = len(swap.passed), len(swap.passed) + len(swap.failed)
    print(f"scikit-learn {sklearn.__version__}: {passed} of {total} pass, {passed / total:.1%}")
    return passed < GOAL * total or None in reasons


if __name__ == "__main__":
    sys.exit(main())
