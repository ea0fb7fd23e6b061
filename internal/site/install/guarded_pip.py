"""Runs pip so that it builds nothing.

--only-binary does not cover a requirement that names a URL or a folder, in a list or in a wheel's
metadata. pip runs every build, setup.py included, in a further process of its own interpreter.
"""
import sys

# A pip.py or random.py in the working folder must not stand in for the real one.
sys.path = [folder for folder in sys.path if folder]


def refuse_builds(event, arguments):
    if event == "subprocess.Popen" and arguments[0] == sys.executable:
        raise SystemExit("a requirement is no wheel, and building it would run its code")


sys.addaudithook(refuse_builds)

import runpy

runpy.run_module("pip", run_name="__main__", alter_sys=True)
