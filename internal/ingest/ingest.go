// Package ingest turns the paths that a user names into one launch's model.
package ingest

import "github.com/rankprof/rankprof/internal/model"

// Load reads one run.
func Load(paths []string, launch string) (*model.Run, error) { return loadRunFolder(paths, launch) }
