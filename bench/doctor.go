package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"slices"
	"time"

	"github.com/rankprof/rankprof/internal/base/scalar"
	"github.com/rankprof/rankprof/internal/site/doctor"
)

const (
	prefix       = "/usr/lib/x86_64-linux-gnu"
	largeLibrary = prefix + "/librocsparse.so.0"
)

func (b *bench) doctor() []row {
	log.Printf("checking %s, and running ldd -r on the same files", prefix)
	var result doctor.Result
	must(json.Unmarshal([]byte(b.runUpTo(1, b.rankprof, "doctor", "--format", "json", prefix).stdout), &result))
	var files []string
	for _, library := range result.Libraries {
		files = append(files, library.Target)
	}
	var ours []float64
	for range 3 {
		ours = append(ours, b.runUpTo(1, b.rankprof, "doctor", prefix).wall.Seconds())
	}
	var ldd time.Duration
	files = slices.Compact(files)
	for _, file := range files {
		ldd += b.runUpTo(1, "ldd", "-r", file).wall
	}
	// No bundle has code for this GPU, so that all of them are read.
	peak := b.peakMB(b.rankprof, "doctor", "--gpu", "gfx1201", largeLibrary)
	return []row{
		{
			fmt.Sprintf("doctor on %d files", len(files)), fmt.Sprintf("%.2f s", scalar.HighMedian(ours)),
			fmt.Sprintf("ldd -r %.1f s", ldd.Seconds()),
			"1/5 of ldd's", len(files) >= 500 && scalar.HighMedian(ours) <= ldd.Seconds()/5,
		},
		{
			fmt.Sprintf("doctor's memory for %.1f GB", float64(value(os.Stat(largeLibrary)).Size())/1e9),
			fmt.Sprintf("%.0f MB", peak), "", "100 MB", peak < 100,
		},
	}
}
