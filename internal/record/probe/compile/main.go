// Command compile builds the probe into the folder from which the binary embeds it.
//
//	compile FOLDER [C FLAG ...]
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/rankprof/rankprof/internal/record/probe"
)

func main() {
	if len(os.Args) < 2 {
		fmt.Fprintln(os.Stderr, "usage: compile FOLDER [C FLAG ...]")
		os.Exit(2)
	}
	if err := compile(os.Args[1], os.Args[2:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func compile(folder string, flags []string) error {
	path := filepath.Join(folder, probe.FileName())
	if _, err := os.Stat(path); err == nil && len(flags) == 0 {
		return nil
	}
	library, err := probe.Compile(flags...)
	if err != nil {
		return err
	}
	stale, err := filepath.Glob(filepath.Join(folder, "librankprof-*.so"))
	for _, old := range stale {
		err = errors.Join(err, os.Remove(old))
	}
	return errors.Join(err, probe.Save(path, library))
}
