package test

import (
	"bytes"
	"compress/zlib"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"os"
	"syscall"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/rankprof/rankprof/internal/base/need"
	"github.com/rankprof/rankprof/internal/finding"
)

// withGPUs stands in for the kernel driver's files, for all tests' processes: call it from no parallel test.
// Each GPU is its gfx_target_version and its firmware.
func (s *sandbox) withGPUs(gpus ...[2]int) {
	s.Helper()
	needLoopbackOnly(s.T) // and with it, a mount namespace
	s.write("sys/kfd/kfd/topology/nodes/0/properties", "cpu_cores_count 64\nsimd_count 0\ngfx_target_version 0\n")
	for i, gpu := range gpus {
		s.write(fmt.Sprintf("sys/kfd/kfd/topology/nodes/%d/properties", i+1),
			fmt.Sprintf("simd_count 440\ngfx_target_version %d\nfw_version %d\ndrm_render_minor %d\n", gpu[0], gpu[1], 128+i))
	}
	s.write("dev/kfd", "")
	s.write("dev/dri/renderD128", "")
	s.write("dev/null", "")
	for _, mount := range [][2]string{
		{"/dev/null", s.path("dev/null")}, {s.path("sys"), "/sys/class"}, {s.path("dev"), "/dev"},
	} {
		s.check(syscall.Mount(mount[0], mount[1], "", syscall.MS_BIND|syscall.MS_REC, ""))
		s.Cleanup(func() { s.check(syscall.Unmount(mount[1], syscall.MNT_DETACH)) })
	}
}

var mi250, mi300 = [2]int{90010, 78}, [2]int{90402, 177}

func (s *sandbox) hipcc(output, flags string) {
	s.Helper()
	need.Commands(s, "hipcc")
	s.write(output+".hip", "#include <hip/hip_runtime.h>\nstatic __global__ void k(int *x) { *x = 1; }\nvoid "+output+
		"() { k<<<1, 1>>>(nullptr); }\n")
	s.run("hipcc -fPIC -c %s.hip -o %[1]s.o %s", output, flags)
}

func TestGPUCodeFromHipcc(t *testing.T) {
	s := doctorSandbox(t)
	s.hipcc("first", "--offload-arch=gfx90a:xnack+ --offload-arch=gfx906:sramecc- --offload-arch=gfx1030")
	s.hipcc("second", "--offload-arch=gfx1030 --offload-arch=gfx908")
	s.cc("app", emptyMain, "first.o -lamdhip64")
	for gpu, fits := range map[string]bool{
		"gfx1030": true, "gfx906": true, "gfx906:sramecc-": true, "gfx90a:sramecc+:xnack+": true,
		"gfx906:sramecc+": false, "gfx90a:xnack-": false, "gfx942": false, "MI300X": false, "gfx1030,gfx1031": false,
	} {
		if d := s.doctor("", "--gpu "+gpu+" app"); fits {
			d.findsNothing()
		} else {
			d.findsOnly(finding.GPUArchMismatch, "gfx1030, gfx906:sramecc-, gfx90a:xnack+")
		}
	}
	s.doctor("", "app").findsNothing()
	s.doctor(firstCommand(s.doctor("", "--gpu gfx90a app").findsOnly(finding.GPUArchMismatch, "HSA_XNACK=1")),
		"--gpu gfx90a app").findsNothing()

	s.library("libboth.so", "", "second.o first.o -lamdhip64")
	s.cc("user", emptyMain, "libboth.so -Wl,-rpath,@")
	s.doctor("", "--gpu gfx1030 user").findsNothing()
	s.doctor("", "--gpu gfx908 user").findsOnly(finding.GPUArchMismatch, "part of @/libboth.so", "1 of the 2 bundles")
	checkCompressedBundles(s)

	s.withGPUs(mi300)
	s.doctor("", "app").findsOnly(finding.GPUArchMismatch, "no GPU code for gfx942", "--offload-arch=gfx942")
}

// The hipcc at hand predates compression, so its bundle is packed here, in each version of the format.
func checkCompressedBundles(s *sandbox) {
	object, err := elf.Open(s.path("first.o"))
	s.check(err)
	plain, err := object.Section(".hip_fatbin").Data()
	s.check(err)
	var deflated bytes.Buffer
	writer := zlib.NewWriter(&deflated)
	_, _ = writer.Write(plain)
	s.check(writer.Close())
	encoder, err := zstd.NewWriter(nil)
	s.check(err)
	le := binary.LittleEndian
	for method, packed := range [][]byte{deflated.Bytes(), encoder.EncodeAll(plain, nil)} {
		for version, sizes := range map[uint16][]byte{
			1: le.AppendUint32(nil, uint32(len(plain))),
			2: le.AppendUint32(le.AppendUint32(nil, uint32(24+len(packed))), uint32(len(plain))),
			3: le.AppendUint64(le.AppendUint64(nil, uint64(32+len(packed))), uint64(len(plain))),
		} {
			header := append(le.AppendUint16(le.AppendUint16([]byte("CCOB"), version), uint16(method)), sizes...)
			s.write("bundle", string(le.AppendUint64(header, 0))+string(packed))
			const twice = `__asm__(".section .hip_fatbin,\"a\"\n.balign 4096\n.incbin \"bundle\"\n.balign 4096\n.incbin ` +
				`\"bundle\"\n.text");`
			s.library("libpacked.so", twice, "")
			s.doctor("", "--gpu gfx1030 libpacked.so").findsNothing()
			s.doctor("", "--gpu gfx942 libpacked.so").findsOnly(finding.GPUArchMismatch, "2 of the 2 bundles", "gfx90a:xnack+")
		}
	}
}

func TestDeviceFiles(t *testing.T) {
	needRoot(t)
	s := doctorSandbox(t)
	s.withGPUs(mi250, mi250)
	d := s.doctor("", "")
	d.findsNothing()
	s.contains(d.text, "2 x gfx90a with firmware 78")
	s.check(os.Chmod(s.path("dev/kfd"), 0o660))
	s.user = &syscall.Credential{Uid: nobody, Gid: nobody}
	s.doctor("", "").findsOnly(finding.GPUAccess, "may not open /dev/kfd", "usermod -aG")
	s.check(os.Chmod(s.path("dev/kfd"), 0o666))
	s.doctor("", "").findsOnly(finding.GPUAccess, "may not open /dev/dri/renderD128")
	s.check(os.Remove(s.path("dev/kfd")))
	s.doctor("", "").findsOnly(finding.GPUAccess, "/dev/kfd is missing", "--bind /dev/kfd,/dev/dri")
}

func TestMasksAndOverride(t *testing.T) {
	s := doctorSandbox(t)
	s.doctor("ROCR_VISIBLE_DEVICES=1 CUDA_VISIBLE_DEVICES=1", "").findsOnly(finding.DeviceMasks, "stack",
		"unset CUDA_VISIBLE_DEVICES")
	s.doctor("HSA_OVERRIDE_GFX_VERSION=10.3.0", "").finds(finding.Warning, finding.GFXOverride)
	s.doctor("HSA_OVERRIDE_GFX_VERSION=10.3.0", "--gpu gfx1031").finds(finding.Info, finding.GFXOverride)
	s.withGPUs(mi250, mi250)
	for _, fine := range []string{
		"ROCR_VISIBLE_DEVICES=1 HIP_VISIBLE_DEVICES=0", "ROCR_VISIBLE_DEVICES=0,1 CUDA_VISIBLE_DEVICES=0,1",
		"HSA_OVERRIDE_GFX_VERSION=9.0.10",
	} {
		s.doctor(fine, "").findsNothing()
	}
	s.doctor("HIP_VISIBLE_DEVICES=0,2", "").findsOnly(finding.DeviceMasks, "names GPU 2")
	s.doctor("HSA_OVERRIDE_GFX_VERSION=10.3.0", "").findsOnly(finding.GFXOverride, "gfx90a pose as gfx1030")
}

// rcclProgram makes a ROCm whose RCCL holds the given string literals, and a program that uses it.
func (s *sandbox) rcclProgram(version, literals string) {
	s.Helper()
	s.rocm("rocm", version, "libamdhip64.so."+version[:1])
	s.library("rocm/lib/librccl.so.1", "const char *literals[] = {"+literals+"};",
		"rocm/lib/libamdhip64.so.? -Wl,-rpath,'$ORIGIN'")
	s.cc("app", emptyMain, "rocm/lib/librccl.so.1 -Wl,-rpath,@/rocm/lib")
}

func TestRCCLPlugin(t *testing.T) {
	t.Parallel()
	const (
		onPath   = "HSA_NO_SCRATCH_RECLAIM=1 LD_LIBRARY_PATH=@/ofi "
		demanded = onPath + "NCCL_NET='AWS Libfabric' "
	)
	for name, c := range map[string]struct {
		rocm, literals, file, exports, settings string
		says                                    []string // none if all is well
	}{
		"7.1 looks for the other name": {
			"7.1.0", "", "librccl-net.so", "v8", demanded, []string{
				"looks for libnccl-net.so", "NCCL_NET_PLUGIN=librccl-net.so",
			},
		},
		"ofi needs its own file": {
			"7.2.0", "", "librccl-net.so", "v8", demanded + "NCCL_NET_PLUGIN=ofi",
			[]string{"librccl-net-ofi.so", "NCCL_NET_PLUGIN=librccl-net.so"},
		},
		"ofi with its own file": {"7.1.0", "", "librccl-net-ofi.so", "v10", demanded + "NCCL_NET_PLUGIN=ofi", nil},
		"6.2 takes only a suffix": {
			"6.2.4", "", "librccl-net-ofi.so", "v6", onPath + "NCCL_NET_PLUGIN=librccl-net-ofi.so",
			[]string{"librccl-net-librccl-net-ofi.so.so", "NCCL_NET_PLUGIN=ofi"},
		},
		"6.4 finds it unaided": {"6.4.0", "", "librccl-net.so", "v5", demanded, nil},
		"a patched 7.2":        {"7.2.1", `"librccl-net"`, "librccl-net.so", "v8", demanded, nil},
		"too old an interface": {
			"7.0.2", "", "librccl-net.so", "v5", onPath, []string{"only ncclNetPlugin_v5", "v6 to v10", "aws-ofi-nccl 1.18"},
		},
		"interfaces from its strings": {"6.4.0", `"ncclNetPlugin_v9"`, "librccl-net.so", "v8", onPath, []string{"v9 to v9"}},
		"another network's name": {
			"6.4.0", "", "librccl-net.so", "v6", onPath + "NCCL_NET=UCX",
			[]string{"no network of that name", "NCCL_NET='AWS Libfabric'"},
		},
		"built-in network":           {"7.1.0", "", "librccl-net.so", "v5", onPath + "NCCL_NET=socket", nil},
		"no plugin, and none wanted": {"7.1.0", "", "libother.so", "v8", onPath, nil},
	} {
		t.Run(name, func(t *testing.T) {
			s := doctorSandbox(t)
			s.rcclProgram(c.rocm, c.literals)
			s.library("ofi/"+c.file, `const char *ncclNetPlugin_`+c.exports+` = "AWS Libfabric";`, "")
			d := s.doctor(c.settings, "app")
			if c.says == nil {
				d.findsNothing()
			} else if cure := firstCommand(d.findsOnly(finding.RCCLPlugin, c.says...)); cure != "" {
				s.doctor(c.settings+" "+cure, "app").findsNothing()
			}
		})
	}
}

func TestRCCLPluginBuiltForAnotherROCm(t *testing.T) {
	t.Parallel()
	s := doctorSandbox(t)
	s.rcclProgram("7.0.2", "")
	s.rocm("six", "6.4.0", "libamdhip64.so.6")
	s.library("ofi/librccl-net.so", "int ncclNetPlugin_v8;", "six/lib/libamdhip64.so.6")
	s.doctor("LD_LIBRARY_PATH=@/ofi", "app").findsOnly(finding.RCCLPlugin, "built for ROCm 6", "libamdhip64.so.6",
		"falls back")
}

func TestScratchReclaim(t *testing.T) {
	for name, c := range map[string]struct {
		rocm     string
		gpu      [2]int
		settings string
		want     finding.Severity
	}{
		"old firmware":    {"7.0.2", [2]int{90402, 176}, "", finding.Error},
		"only 1 counts":   {"7.1.0", [2]int{90500, 23}, "HSA_NO_SCRATCH_RECLAIM=true", finding.Error},
		"set":             {"7.1.0", [2]int{90402, 176}, "HSA_NO_SCRATCH_RECLAIM=1", ""},
		"new firmware":    {"7.0.2", mi300, "", ""},
		"any GPU on 7.1":  {"7.1.0", mi250, "", finding.Warning},
		"any GPU on 7.2":  {"7.2.0", mi300, "", finding.Warning},
		"before the rule": {"6.3.0", [2]int{90402, 100}, "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := doctorSandbox(t)
			s.rcclProgram(c.rocm, "")
			s.withGPUs(c.gpu)
			if d := s.doctor(c.settings, "app"); c.want == "" {
				d.findsNothing()
			} else {
				d.finds(c.want, finding.RCCLScratch, "export HSA_NO_SCRATCH_RECLAIM=1")
			}
		})
	}
}
