"""A ReFrame check that fails when `rankprof doctor` finds an error in the site's ROCm stack.

reframe -c reframe_doctor.py -S stack=/user-environment/env/default -S gpu=gfx942 -r
"""

from typing import ClassVar

import reframe as rfm
import reframe.utility.sanity as sn
from reframe.core.builtins import run_before, sanity_function, variable


@rfm.simple_test
class RocmStackIsWhole(rfm.RunOnlyRegressionTest):
    valid_systems: ClassVar = ["*"]
    valid_prog_environs: ClassVar = ["*"]
    executable = "rankprof"

    stack = variable(str, value="/opt/rocm")
    gpu = variable(str, value="gfx90a")

    @run_before("run")
    def choose_target(self) -> None:
        self.executable_opts = ["doctor", "--gpu", self.gpu, self.stack]

    @sanity_function
    def finds_no_error(self) -> object:
        return sn.assert_found(r"^Checked \d+ files?: 0 problems", self.stdout)
