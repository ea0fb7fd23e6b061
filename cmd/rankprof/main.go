// Command rankprof profiles every rank of a multi-process job.
package main

import (
	"os"

	"github.com/rankprof/rankprof/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
