#!/usr/bin/python3 -S
"""Stands in for AMD's profilers, by the name it is called under and the ROCm release it lies in.

It takes the options that the real one takes, has its bad habits, and replays real recordings.
Each call is logged in ROOT/calls. $STANDIN_BREAKS=before|after[:COUNTER] makes it fail.
"""

import argparse
import csv
import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import time

ROOT = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
NAME = os.path.basename(os.path.realpath(__file__))
RECORDINGS = ROOT + "/recordings/"
with open(ROOT + "/.info/version") as version:
    RELEASE = version.read()[:3]
LIMITS = {"SQ": 8, "TA": 2, "TD": 2, "TCP": 4, "TCC": 4, "CPC": 2, "CPF": 2, "SPI": 6, "GRBM": 2}
MI210 = {"Cu_Count": 104, "Simd_Count": 416, "Product_Name": "AMD Instinct MI210"}  # which made the recording of counters
LEVELS = {
    "MeanOccupancyPerCU": ("SQ_LEVEL_WAVES", "GRBM_GUI_ACTIVE"), "InstrFetchLatency": ("SQ_IFETCH_LEVEL", "SQ_IFETCH"),
    "VmemLatency": ("SQ_INST_LEVEL_VMEM", "SQ_INSTS_VMEM"), "SmemLatency": ("SQ_INST_LEVEL_SMEM", "SQ_INSTS_SMEM"),
    "LdsLatency": ("SQ_INST_LEVEL_LDS", "SQ_INSTS_LDS"),
}


def rows(name):
    with open(RECORDINGS + name) as file:
        return list(csv.DictReader(file))


def write_table(path, table):
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "w") as file:
        writer = csv.DictWriter(file, list(table[0]))
        writer.writeheader()
        writer.writerows(table)


def moved(table, start):
    shift = start - min(int(row["Start_Timestamp"]) for row in table)
    return [dict(row, **{end: int(row[end]) + shift for end in ("Start_Timestamp", "End_Timestamp")}) for row in table]


def with_levels(table):
    """Adds what rocprofv3 derives from the levels, which the recording has in files of their own."""
    for name, (level, divisor) in LEVELS.items():
        for row, own in zip(table, rows(f"counters/mi200-vcopy/{level}.csv"), strict=True):
            count = float(row[divisor]) * MI210["Cu_Count"] if level == "SQ_LEVEL_WAVES" else float(own[divisor])
            row[name] = float(own["SQ_ACCUM_PREV_HIRES"]) / max(1, count)
            row["SQ_INSTS_SMEM_NORM"] = row["SQ_INSTS_SMEM"]
    return table


def command_of(pid: str) -> list[str]:
    with open(f"/proc/{pid}/cmdline") as file:
        return file.read().split("\0")[:-1]


def write_rocpd(path: str, pid: str) -> None:
    shutil.copyfile(RECORDINGS + "formats/rocpd-schema3-gemm/146104_results.db", path)
    with sqlite3.connect(path) as database:
        (table,) = database.execute("SELECT name FROM sqlite_master WHERE name LIKE 'rocpd_info_process_%'").fetchone()
        values = (json.dumps(dict(os.environ)), " ".join(command_of(pid)))
        database.execute(f"UPDATE {table} SET environment = ?, command = ?", values)


def write_json(path: str, pid: str, table: list[dict]) -> None:
    dispatches = [
        {"start_timestamp": row["Start_Timestamp"], "end_timestamp": row["End_Timestamp"],
         "dispatch_info": {"agent_id": {"handle": 1}, "kernel_id": int(row["Kernel_Id"])}}
        for row in table]
    symbols = [{"kernel_id": int(row["Kernel_Id"]), "formatted_kernel_name": row["Kernel_Name"]} for row in table]
    process = {
        "metadata": {"pid": int(pid), "command": command_of(pid)}, "kernel_symbols": symbols,
        "buffer_records": {"kernel_dispatch": dispatches},
    }
    with open(path, "w") as file:
        json.dump({"rocprofiler-sdk-tool": [process]}, file)


def write_metadata(path: str, pid: str) -> None:
    settings = {"command_line": command_of(pid), "environment": ["=".join(item) for item in os.environ.items()]}
    with open(path, "w") as file:
        json.dump({"rocprofiler-systems": {"metadata": {"settings": settings}}}, file, indent=4)


def write_output(pid, start):
    job = json.loads(os.environ["STANDIN_JOB"])
    if job.get("window") and not job["window"][0] <= start / 1e9 <= job["window"][1]:
        start = 0
    folder, counters, kind = job["folder"], job.get("counters"), job["kind"]
    os.makedirs(folder, exist_ok=True)
    prefix = folder + "/" + job.get("name", "").replace("%pid%", pid)
    if kind == "v3" and "csv" in job["formats"] and (start or RELEASE < "7.0"):
        agents = rows("formats/rocprof3-counters-12pass/pmc_1/node_name/2761102_agent_info.csv")
        write_table(prefix + "_agent_info.csv", [dict(agents[-1], Node_Id=2, Logical_Node_Id=2, **MI210)])
    if not start:
        return
    vcopy = with_levels(moved(rows("counters/mi200-vcopy/pmc_perf.csv"), start)) if counters else []
    counters = [name for name in counters or [] if name in vcopy[0]]
    if kind == "v3" and vcopy:
        shared = ("Kernel_Name", "Start_Timestamp", "End_Timestamp")
        registers = {"LDS_Block_Size": "LDS_Per_Workgroup", "Scratch_Size": "Scratch_Per_Workitem", "VGPR_Count": "Arch_VGPR", "SGPR_Count": "SGPR"}
        write_table(prefix + "_kernel_trace.csv", [
            dict(rows("formats/rocprof3-kernel-trace-18col/kernel_trace.csv")[0], Dispatch_Id=n + 1, Correlation_Id=n + 1, Agent_Id=2,
                 Grid_Size_X=row["Grid_Size"], Grid_Size_Y=1, Grid_Size_Z=1, Workgroup_Size_X=row["Workgroup_Size"], Workgroup_Size_Y=1,
                 Workgroup_Size_Z=1, **{key: row[key] for key in shared})
            for n, row in enumerate(vcopy)])
        table = [
            dict(Correlation_Id=n + 1, Dispatch_Id=n + 1, Agent_Id=2, Queue_Id=1, Process_Id=pid, Thread_Id=pid, Grid_Size=row["Grid_Size"],
                 Workgroup_Size=row["Workgroup_Size"], Counter_Name=name, Counter_Value=float(row[name]),
                 **{new: row[old] for new, old in registers.items()},
                 **{key: row[key] for key in shared[:1 if RELEASE == "6.2" else 3]})
            for n, row in enumerate(vcopy) for name in counters if re.search(job["kernel"], row["Kernel_Name"])]
        if table:
            write_table(prefix + "_counter_collection.csv", table)
    elif kind == "v3" and "rocpd" in job["formats"]:
        write_rocpd(prefix + "_results.db", pid)
    elif kind == "v3" and job["formats"] == ["json"]:
        table = moved(rows("formats/rocprof3-kernel-trace-18col/kernel_trace.csv"), start)
        write_json(prefix + "_results.json", pid, table)
    elif kind == "v3":
        write_table(prefix + "_kernel_trace.csv", moved(rows("formats/rocprof3-kernel-trace-18col/kernel_trace.csv"), start))
    elif kind == "v2" and vcopy:
        kept = ["Dispatch_ID", "GPU_ID", "Grid_Size", "Workgroup_Size", "Kernel_Name", "Start_Timestamp", "End_Timestamp"] + counters
        write_table(f"{folder}/results_{pid}.csv", [{key: row[key] for key in kept} for row in vcopy])
    elif kind == "v2":
        shutil.copyfile(RECORDINGS + "formats/rocprof2-csv-attention/results_results.csv", f"{folder}/results_{pid}.csv")
    elif kind == "v1" and vcopy:
        names = {"Index": "Dispatch_ID", "KernelName": "Kernel_Name", "gpu-id": "GPU_ID", "grd": "Grid_Size", "wgr": "Workgroup_Size",
                 **{name: name for name in counters}, "BeginNs": "Start_Timestamp", "EndNs": "End_Timestamp"}
        write_table(folder + "/raw", [{new: row[old] for new, old in names.items()} for row in vcopy])
    elif kind == "v1":
        shutil.copyfile(RECORDINGS + "formats/rocprof1-stats-gunrock/results.csv", folder + "/raw")
    elif kind == "systems":
        shutil.copyfile(RECORDINGS + "formats/omnitrace-proto-2023/perfetto-trace-38761.proto", f"{folder}/perfetto-trace-{pid}.proto")
        write_metadata(f"{folder}/metadata-{pid}.json", pid)


def break_if(moment, counters):
    when, _, counter = os.environ.get("STANDIN_BREAKS", "").partition(":")
    if when == moment and (not counter or counter in (counters or [])):
        sys.exit("Fatal error: the stand-in broke " + moment)


def environment(library, **job):
    counters = job.get("counters") or []
    break_if("before", counters)
    for block, limit in LIMITS.items():
        if sum(name.replace("SQC_", "SQ_").startswith(block + "_") for name in counters) > limit:
            sys.exit("Request exceeds the capabilities of the hardware to collect")
    preload = os.environ.get("LD_PRELOAD", "") + ":" + ROOT + "/lib/" + library
    return dict(os.environ, LD_PRELOAD=preload, STANDIN_WRITER=os.path.realpath(__file__), STANDIN_JOB=json.dumps(job))


def passes_in(path):
    with open(path) as file:
        if path.endswith(".json"):
            return [job["pmc"] for job in json.load(file)["jobs"]]
        return [line.split(":")[1].split() for line in file if line.startswith("pmc")]


def parser_of(flags, values=""):
    parser = argparse.ArgumentParser(prog=NAME, allow_abbrev=False)
    for flag in flags.split():
        parser.add_argument(flag, action="store_true")
    for names in values.split():
        parser.add_argument(*names.split(","))
    return parser


def split_at_dashes(parser):
    at = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    options = parser.parse_args(sys.argv[1:at])
    return options, sys.argv[at + 1:] or sys.exit("Fatal error: No application provided")


def rocprofv3():
    parser = parser_of("--kernel-trace --memory-copy-trace --hip-runtime-trace --marker-trace --hsa-trace", "-i,--input -d,--output-directory -o,--output-file")
    parser.add_argument("--output-format", nargs="+", choices=["csv", "json", "pftrace"] + ["rocpd"] * (RELEASE >= "7.0"))
    if RELEASE >= "6.4":
        parser.add_argument("--rccl-trace", action="store_true")
        parser.add_argument("--pmc", nargs="*")
        parser.add_argument("--kernel-include-regex")
        parser.add_argument("--collection-period", nargs="+")
        parser.add_argument("--collection-period-unit", nargs=1, choices=["sec"])
    if RELEASE >= "7.0":
        parser.add_argument("--disable-signal-handlers", nargs="?", const=True, choices=["true", "false"])
    options, program = split_at_dashes(parser)
    window = None
    if getattr(options, "collection_period", None):
        delay, duration, _ = map(float, options.collection_period[0].split(":"))
        opening = time.clock_gettime(time.CLOCK_BOOTTIME) + delay
        window = (opening, opening + duration)
    os.makedirs(os.environ.get("ROCPROF_TMPDIR", ".") + "/.rocprofv3", exist_ok=True)
    passes = passes_in(options.input) if options.input else [getattr(options, "pmc", None)]
    for n, counters in enumerate(passes):
        env = environment(
            "rocprofiler-sdk/librocprofiler-sdk-tool.so", kind="v3", counters=counters, name=options.output_file, formats=options.output_format,
            folder=options.output_directory + (f"/pmc_{n + 1}" if options.input else ""),
            kernel=getattr(options, "kernel_include_regex", None) or "", window=window)
        if len(passes) == 1 and not (options.input and RELEASE == "6.2"):
            os.execvpe(program[0], program, env)
        if subprocess.call(program, env=env) != 0:
            sys.exit(1)


def rocprofv2():
    parser = parser_of("--kernel-trace --hip-trace --hip-activity --roctx-trace", "--plugin -i,--input -d,--output-directory")
    parser.add_argument("program", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    for n, counters in enumerate(passes_in(options.input) if options.input else [None]):
        folder = options.output_directory.split()[0] + (f"/pmc_{n + 1}" if counters else "")
        env = environment("rocprofiler/librocprofiler_tool.so", kind="v2", counters=counters, folder=folder)
        if status := subprocess.call(" ".join(options.program).split(), env=env):
            sys.exit(status)


def rocprof():
    parser = parser_of("--hip-trace --roctx-trace --stats", "--timestamp -i -d -o")
    parser.add_argument("program", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    if not options.o.endswith(".csv") or options.program[0] == "--":
        sys.exit("error: Wrong option")
    print("RPL: profiling", options.program, flush=True)
    subprocess.call("rm -f " + options.o, shell=True)
    data = f"{options.d}/rpl_data_{os.getpid()}"
    for counters in passes_in(options.i) if options.i else [None]:
        env = environment("librocprofiler64.so.1", kind="v1", counters=counters, folder=data)
        status = subprocess.call(" ".join(f'"{arg}"' for arg in options.program), shell=True, env=env, stderr=subprocess.STDOUT)
    break_if("after", counters)
    if os.path.exists(data + "/raw"):
        shutil.copyfile(data + "/raw", options.o)
    sys.exit(status)


def systems():
    _, program = split_at_dashes(parser_of("--profile --trace"))
    prefix, library = ("OMNITRACE_", "libomnitrace-dl.so") if NAME == "omnitrace-run" else ("ROCPROFSYS_", "librocprof-sys-dl.so")
    os.execvpe(program[0], program, environment(library, kind="systems", folder=os.environ[prefix + "OUTPUT_PATH"]))


def compute():
    parser = parser_of("--no-roof", "-n,--name -p,--path")
    parser.add_argument("mode", choices=["profile"])
    parser.add_argument("-k", "--kernel", nargs="+")
    parser.add_argument("-b", "--block", nargs="+")
    options, program = split_at_dashes(parser)
    if not options.name.isalnum() or ".." in options.path or not os.path.isfile(program[0]):
        sys.exit("ERROR Your command doesn't point to a executable, or the name or path is not permitted")
    shutil.rmtree(options.path, ignore_errors=True)
    for _ in range(3):
        if subprocess.call(" ".join(program), shell=True, stderr=subprocess.STDOUT) != 0:
            sys.exit("ERROR Profiling execution failed.")
    shutil.copytree(RECORDINGS + "counters/mi200-vcopy", options.path, ignore=lambda *_: ["expected.json"], copy_function=shutil.copyfile)
    os.chmod(options.path, 0o777)


if sys.argv[1:2] == ["write-output"]:
    write_output(sys.argv[2], int(sys.argv[3]))
    sys.exit()
if not {"-h", "--help"} & set(sys.argv[1:3]):
    with open(ROOT + "/calls", "a") as log:
        log.write(" ".join([NAME] + sys.argv[1:]) + "\n")
{"rocprofv3": rocprofv3, "rocprofv2": rocprofv2, "rocprof": rocprof, "omniperf": compute, "rocprof-compute": compute}.get(NAME, systems)()
