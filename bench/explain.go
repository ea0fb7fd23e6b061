package main

import (
	"bufio"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"

	"github.com/rankprof/rankprof/internal/base/scalar"
)

// Each line takes a rank and three numbers.
var logKinds = []struct {
	name  string
	lines []string
}{
	{"training log", []string{
		"%d: epoch %d step %d loss 0.%d top-1 error 0.31 lr 3.0e-04\n",
		"%d: \x1b[32mINFO\x1b[0m trainer.py:%d samples/s %d, relative error: 1.%de-09\n",
		"%d: nid%d:%d:%d [0] NCCL INFO Channel 00/0 : 3[c1000] -> 4[c6000] via P2P/IPC comm 0x5612a0 nRanks 64\n",
		"%d: /opt/rocm-6.4.0/bin/hipcc --offload-arch=gfx90a -Werror=format -c src/kernel%d_%d.cpp -o %d.o\n",
	}},
	{"log of errors only", []string{
		"%d: ./app: error while loading shared libraries: libamdhip64.so.6: cannot open shared object file: " +
			"No such file or directory %d %d %d\n",
		"[rank%d]: RuntimeError: shape [%d, %d] is invalid for input of size %d\n",
	}},
}

func (b *bench) writeLog(lines []string, size int) string {
	path := filepath.Join(b.dir, "log")
	file := value(os.Create(path))
	random := rand.New(rand.NewPCG(1, 1))
	out := bufio.NewWriter(file)
	for written := 0; written < size; {
		written += value(fmt.Fprintf(out, lines[random.IntN(len(lines))], random.IntN(4096), random.IntN(1e5),
			random.IntN(1e5), random.IntN(1e5)))
	}
	must(out.Flush())
	must(file.Close())
	return path
}

func (b *bench) explain() (rows []row) {
	const megabytes = 400
	for _, kind := range logKinds {
		log.Printf("explaining a %s", kind.name)
		small := b.peakMB(b.rankprof, "explain", b.writeLog(kind.lines, megabytes*1e5))
		path := b.writeLog(kind.lines, megabytes*1e6)
		var ours, grep []float64
		for range 3 {
			ours = append(ours, megabytes/b.runUpTo(1, b.rankprof, "explain", path).wall.Seconds())
			grep = append(grep, megabytes/b.runUpTo(1, "grep", "-ciE", "error:|fatal|abort", path).wall.Seconds())
		}
		large := b.peakMB(b.rankprof, "explain", path)
		rows = append(rows,
			row{
				"explain, " + kind.name, fmt.Sprintf("%.0f MB/s", scalar.HighMedian(ours)),
				fmt.Sprintf("grep %.0f MB/s", scalar.HighMedian(grep)),
				"100 MB/s", scalar.HighMedian(ours) >= 100,
			},
			row{
				"its memory for 400 MB", fmt.Sprintf("%.0f MB", large), fmt.Sprintf("%.0f MB for 40 MB", small), "constant",
				large <= 1.5*small,
			})
	}
	return rows
}
