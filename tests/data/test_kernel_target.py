"""The cross-product kernel follows the processor that Numba compiles for, not the host."""

import os
import subprocess
import sys

# The second process finds the first one's cache, and believes that its host has other vectors.
SCRIPT = """
import sys, numpy as np
from llvmlite import binding
features = binding.get_host_cpu_features()
features["avx512f"] = sys.argv[1] == "wide"
binding.get_host_cpu_features = lambda: features
from lineal.data.cross_kernel import cross
A = np.column_stack([np.random.default_rng(0).normal(size=(200, 26)), np.ones(200)])
found = cross(A[:, :25].copy(), A[:, 25:26].copy(), None, np.zeros(26))
np.testing.assert_allclose(found, A.T @ A, atol=1e-10)
"""


def test_a_generic_cache_serves_any_host(tmp_path):
    generic = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    for host in ("wide", "narrow"):
        subprocess.run([sys.executable, "-c", SCRIPT, host], env=generic, check=True)
    assert list(tmp_path.rglob("*_accumulate*.nbc"))


def test_many_targets_fit_without_the_compiler():
    script = """
import numpy as np, lineal
rng = np.random.default_rng(0)
X, coef = rng.normal(size=(1500, 500)), rng.normal(size=(500, 1100))
np.testing.assert_allclose(lineal.Ridge(1e-9).fit(X, X @ coef).coef_.T, coef, atol=1e-8)
"""
    plain = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    subprocess.run([sys.executable, "-c", script], env=plain, check=True)
