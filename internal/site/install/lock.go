package install

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/rankprof/rankprof/internal/base/lazy"
	"github.com/rankprof/rankprof/internal/base/regular"
	"github.com/rankprof/rankprof/internal/site/pkgrepo"
	"github.com/rankprof/rankprof/internal/system/rocm"
	"github.com/rankprof/rankprof/internal/system/toolstore"
)

// lockFormat is the newest format of a lock file. Keys may be added without raising it.
const lockFormat = 1

type lockFile struct {
	Format int          `json:"format"`
	ROCm   rocm.Version `json:"rocm"`
	OS     string       `json:"os"`
	Tools  []lockedTool `json:"tools"`
}

type lockedTool struct {
	Tool     string              `json:"tool"`
	Packages []toolstore.Package `json:"packages"`
	Python   *toolstore.Python   `json:"python"`
}

// Anything else in a line could be an option for pip.
var pinForm = lazy.Regexp(`^\w[\w.-]*==[\w.!+]+ --hash=sha256:[0-9a-f]{64}$`)

// readLock returns nil if the file is yet to be written.
func readLock(path string) (*lockFile, error) {
	text, err := regular.ReadFile(path, maxInput)
	if info, noFolder := os.Stat(filepath.Dir(path)); errors.Is(err, fs.ErrNotExist) && noFolder == nil && info.IsDir() {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("--lock: %w; name a lock file, or a new file in a folder that exists", err)
	}
	var lock lockFile
	err = json.Unmarshal(bytes.TrimPrefix(text, []byte("\uFEFF")), &lock)
	if lock.Format > lockFormat {
		return nil, fmt.Errorf("%s has format %d, and this rankprof reads up to %d; use a newer rankprof", path, lock.Format,
			lockFormat)
	}
	if err == nil {
		err = lock.validate()
	}
	if err != nil {
		return nil, fmt.Errorf("%s is no lock file: %w; restore it, or name a new file to lock anew", path, err)
	}
	return &lock, nil
}

func (l *lockFile) validate() error {
	if l.Format < 1 || !l.ROCm.IsKnown() || len(l.Tools) == 0 {
		return errors.New("it lacks format, rocm or tools")
	}
	for _, tool := range l.Tools {
		if len(tool.Packages) == 0 {
			return fmt.Errorf("%s has no packages", tool.Tool)
		}
		for _, p := range tool.Packages {
			if _, err := pkgrepo.ParseMirror(p.Origin); err != nil {
				return fmt.Errorf("the origin of %s %w", p.Name, err)
			}
			if !checksumForm().MatchString(p.SHA256) || !filepath.IsLocal(p.Path) || p.Origin == "" || p.Size == nil ||
				*p.Size < 0 {
				return fmt.Errorf("%s lacks a proper origin, path, size or sha256", p.Name)
			}
		}
		if tool.Python != nil && (!versionForm().MatchString(tool.Python.Version) ||
			slices.ContainsFunc(tool.Python.Requirements, func(line string) bool { return !pinForm().MatchString(line) })) {
			return errors.New("its Python packages are not all pinned by version and hash")
		}
	}
	return nil
}

func (l *lockFile) pythonVersion() string {
	if l != nil {
		for _, tool := range l.Tools {
			if tool.Python != nil {
				return tool.Python.Version
			}
		}
	}
	return ""
}

// chooseLocked reads no index: the lock's checksums vouch for the files, wherever they now come from.
func (j *job) chooseLocked(p *plan) error {
	const relock = "Name a new file with --lock to lock anew."
	n := slices.IndexFunc(j.lock.Tools, func(tool lockedTool) bool { return tool.Tool == p.Tool })
	switch made, _ := parseOS(j.lock.OS); {
	case n < 0:
		return fail(wrongBuild, "%s does not have %s", j.Lock, p.Tool).Cure(relock)
	case !j.target.accepts(j.lock.ROCm) || !made.sharesBuildsWith(j.system):
		return fail(wrongBuild, "%s is for ROCm %s and %s, and this is for ROCm %s and %s", j.Lock, j.lock.ROCm, j.lock.OS,
			j.target.Version, j.system).Cure(
			fmt.Sprintf("To repeat it all the same, add `--rocm %s --os %s`. %s", j.lock.ROCm, j.lock.OS, relock))
	}
	for _, stored := range j.lock.Tools[n].Packages {
		locked := pkgrepo.FromStored(stored)
		// Someone may have written a login into the lock.
		if origin, err := j.client.Origin(cmp.Or(j.Repo, locked.Origin)); err == nil {
			locked.Origin = origin
		}
		if at := slices.IndexFunc(j.brought, func(b *Package) bool { return b.SHA256 == locked.SHA256 }); at >= 0 {
			locked.Place = j.brought[at].Place
		} else if len(j.From) > 0 {
			return fail(pkgrepo.BadChecksum, "no file of --from has the checksum that %s gives for %s", j.Lock,
				locked.File()).Cure("Bring that file.", locked.String())
		}
		p.Packages = append(p.Packages, newPackage(locked, j.Lock))
	}
	p.pins = j.lock.Tools[n].Python
	p.Reason = "it is locked in " + j.Lock
	return nil
}

func (j *job) writeLock(plans []*plan) error {
	lock := lockFile{Format: lockFormat, ROCm: j.target.Version, OS: j.system.builds()}
	for _, p := range plans {
		lock.Tools = append(lock.Tools, lockedTool{p.Tool, p.install.Packages, p.install.Python})
	}
	text, err := json.MarshalIndent(lock, "", "  ")
	if err != nil {
		return err
	}
	if err = os.MkdirAll(filepath.Dir(j.Lock), 0o777); err == nil {
		err = regular.WriteFile(j.Lock, append(text, '\n'), 0o666)
	}
	if err != nil && !isFull(err) {
		return fail(installFailed, "cannot write the lock file: %v", err).Cure("Name a file in a folder that you may write.")
	}
	return err
}
