"""Stands in for Horovod's source package, whose build needs a ROCm PyTorch. The test fills in the version."""

import os
import subprocess

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

VERSION = "@VERSION@"


class BuildWithCMake(build_ext):
    def build_extensions(self):
        output = os.path.abspath(os.path.join(self.build_lib, "horovod"))
        subprocess.check_call(["cmake", "-S", ".", "-B", self.build_temp, f"-DRELEASE={VERSION}", f"-DCMAKE_LIBRARY_OUTPUT_DIRECTORY={output}"])
        subprocess.check_call(["cmake", "--build", self.build_temp])


setup(name="horovod", version=VERSION, packages=["horovod"], ext_modules=[Extension("horovod.mpi_lib", [])], cmdclass={"build_ext": BuildWithCMake})
