// Command generate writes the run folder of a simulated job with a straggler, for trying reports at scale.
//
//	go run ./bench/generate [-ranks 10000] [-slow RANK] [-halo=false] DIR
package main

import (
	"flag"
	"log"

	"github.com/rankprof/rankprof/internal/rundir/synthetic"
)

func main() {
	log.SetFlags(0)
	ranks := flag.Int("ranks", 10_000, "the number of ranks, each with 1,000 calls")
	slow := flag.Int("slow", 7, "the straggler")
	halo := flag.Bool("halo", true, "exchange messages, besides MPI_Allreduce")
	flag.Parse()
	if flag.NArg() != 1 || *ranks < 1 {
		log.Fatal("usage: generate [-ranks 10000] [-slow RANK] [-halo=false] DIR")
	}
	if err := synthetic.WithStraggler(*ranks, *slow, *halo).Write(flag.Arg(0)); err != nil {
		log.Fatal(err)
	}
}
