package unpack

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"pgregory.net/rapid"
)

// packed makes a .tar.gz of entries written as "name", "name/", "name -> target" or "name => target" (a hard link).
func packed(entries ...string) []byte {
	var file bytes.Buffer
	compressor := gzip.NewWriter(&file)
	archive := tar.NewWriter(compressor)
	for _, entry := range entries {
		header := &tar.Header{Name: entry, Mode: 0o6755, Typeflag: tar.TypeReg, Size: int64(len(entry))}
		if name, target, is := strings.Cut(entry, " -> "); is {
			header = &tar.Header{Name: name, Linkname: target, Typeflag: tar.TypeSymlink}
		} else if name, target, is := strings.Cut(entry, " => "); is {
			header = &tar.Header{Name: name, Linkname: target, Typeflag: tar.TypeLink}
		} else if strings.HasSuffix(entry, "/") {
			header = &tar.Header{Name: entry, Typeflag: tar.TypeDir}
		}
		_ = archive.WriteHeader(header)
		_, _ = archive.Write([]byte(entry)[:header.Size])
	}
	_ = archive.Close()
	_ = compressor.Close()
	return file.Bytes()
}

// unpackBeside unpacks into a folder that lies a few levels down, beside a file of the user's.
func unpackBeside(folder string, archive []byte) (tree string, err error) {
	tree = filepath.Join(folder, "a/b/c/tree")
	if err := errors.Join(os.MkdirAll(tree, 0o777), os.WriteFile(tree+"/../mine", []byte("mine"), 0o666),
		os.WriteFile(folder+"/archive", archive, 0o666)); err != nil {
		return tree, err
	}
	_, err = Into(context.Background(), tree, []string{folder + "/archive"})
	return tree, err
}

func TestWhatLeadsOutIsRefused(t *testing.T) {
	for _, entries := range [][]string{
		{"../mine"}, {"bin/../../mine"}, {"FOLDER/a/b/c/mine"}, {"x -> ../mine"}, {"x -> FOLDER"}, {"lib/x -> ../../mine"},
		{"x => ../mine"}, {"x => FOLDER/archive"}, {"up -> ..", "up/mine"}, {"x -> y", "z => x"}, {"tool-1.0/x -> ../mine"},
	} {
		folder := t.TempDir()
		tree, err := unpackBeside(folder,
			packed(strings.Split(strings.ReplaceAll(strings.Join(entries, "\n"), "FOLDER", folder), "\n")...))
		if _, refused := errors.AsType[Unsafe](err); !refused {
			t.Errorf("%q: %v", entries, err)
		}
		if mine, _ := os.ReadFile(tree + "/../mine"); string(mine) != "mine" {
			t.Errorf("%q changed a file outside", entries)
		}
	}
}

func TestNoArchiveReachesOutOfItsTree(t *testing.T) {
	path := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"x", "y", "x", "y", "mine", ".", "tool-1.0"}), 1, 3),
		func(parts []string) string {
			return strings.Join(parts, "/")
		})
	entry := rapid.Custom(func(t *rapid.T) string {
		name := path.Draw(t, "name")
		kind := rapid.SampledFrom([]string{"", "/", " -> ", " -> ", " -> ../", " => "}).Draw(t, "kind")
		if len(kind) > 1 {
			kind += path.Draw(t, "target") + rapid.SampledFrom([]string{"", "", "/..", "/../.."}).Draw(t, "climb")
		}
		return name + kind
	})
	top, _ := filepath.EvalSymlinks(t.TempDir())
	rapid.Check(t, func(t *rapid.T) {
		folder, _ := os.MkdirTemp(top, "")
		tree, _ := unpackBeside(folder, packed(rapid.SliceOfN(entry, 1, 5).Draw(t, "entries")...))
		_ = filepath.WalkDir(folder, func(path string, _ fs.DirEntry, _ error) error {
			real, err := filepath.EvalSymlinks(path)
			switch {
			case !strings.HasPrefix(path, tree) && !strings.HasPrefix(tree, path) && path != folder+"/archive" &&
				path != filepath.Dir(tree)+"/mine":
				t.Fatalf("%s was made", path)
			case strings.HasPrefix(path, tree) && err == nil && !strings.HasPrefix(real, tree):
				t.Fatalf("%s leads to %s", path, real)
			}
			return nil
		})
		if mine, _ := os.ReadFile(tree + "/../mine"); string(mine) != "mine" {
			t.Fatal("a file outside was changed")
		}
	})
}

func TestFilesKeepTheirLinksAndLoseSetuid(t *testing.T) {
	for _, top := range []string{"", "./", "omniperf-2.0.1/", "omniperf/"} {
		tree, err := unpackBeside(t.TempDir(), packed(top+"bin/tool -> ../libexec/tool", top+"libexec/tool",
			top+"bin/twin => "+top+"libexec/tool"))
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range []string{"/bin/tool", "/bin/twin"} {
			text, _ := os.ReadFile(tree + name)
			if info, _ := os.Stat(tree + name); string(text) != top+"libexec/tool" || info.Mode()&^fs.ModePerm != 0 ||
				info.Mode()&0o100 == 0 {
				t.Errorf("below %q, %s holds %q", top, name, text)
			}
		}
	}
}

func TestExpansionIsBounded(t *testing.T) {
	var file bytes.Buffer
	compressor := gzip.NewWriter(&file)
	archive := tar.NewWriter(compressor)
	zeros := make([]byte, 30<<20)
	for _, name := range []string{"a", "b", "c", "d"} {
		_ = archive.WriteHeader(&tar.Header{Name: name, Size: int64(len(zeros))})
		_, _ = archive.Write(zeros)
	}
	_ = errors.Join(archive.Close(), compressor.Close())
	tree, err := unpackBeside(t.TempDir(), file.Bytes())
	if written, _ := os.ReadDir(tree); err == nil || !strings.Contains(err.Error(), "expands to more than") ||
		len(written) != 2 {
		t.Errorf("wrote %v, and ended with %v", written, err)
	}
}

func TestEveryCutIsNoticed(t *testing.T) {
	whole := packed("bin/tool", "lib/libtool.so")
	folder := t.TempDir()
	for size := range len(whole) {
		if _, err := unpackBeside(folder, whole[:size]); err == nil {
			t.Errorf("%d of %d bytes pass for an archive", size, len(whole))
		}
	}
}

func TestAPackagesLinksStayInItsROCm(t *testing.T) {
	a := &archive{fromRoot: true}
	for target, want := range map[string]string{
		"libx.so.1": "lib/libx.so.1", "/opt/rocm/lib/libx.so.1": "lib/libx.so.1", "/opt/rocm-6.4.0/bin": "bin",
		"../../rocm/share": "share",
		"/etc/passwd":      "", "/usr/lib/libc.so": "", "../../../home": "", "../../../../../..": "",
	} {
		const name = "opt/rocm-6.4.0/lib/libx.so"
		if got, err := a.target(&tar.Header{Name: name, Linkname: target, Typeflag: tar.TypeSymlink}, name); got != want ||
			(err == nil) != (want != "") {
			t.Errorf("%s leads to %q (%v), want %q", target, got, err, want)
		}
	}
}
