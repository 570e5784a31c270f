package input

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gpuwhy/gpuwhy/internal/source/kineto"
	"github.com/gpuwhy/gpuwhy/internal/source/nsys"
)

// Profile is an nsys report or a PyTorch trace on disk.
type Profile struct {
	Path string
	os.FileInfo
}

// MaxProfiles is how many of the newest profiles of a folder or a glob are followed.
const MaxProfiles = 1000

// A folder is listed often, so a gzipped profile in it is told by its name. So is JSON, whose first bytes may not tell.
var profileName = regexp.MustCompile(`\.((sqlite|nsys-rep|qdrep)\.gz|json(\.gz)?)$`)

// ListProfiles returns the profiles that a path, a folder or a glob names, oldest first.
// Single says that it is the path of one file, which then may hold anything.
func ListProfiles(pattern string) (files []Profile, single bool, err error) {
	var paths []string
	info, err := os.Stat(pattern)
	switch {
	case err == nil && !info.IsDir():
		return []Profile{{pattern, info}}, true, nil
	case err == nil:
		entries, err := os.ReadDir(pattern)
		if err != nil {
			return nil, false, err
		}
		for _, entry := range entries {
			if !strings.HasPrefix(entry.Name(), ".") { // a copy in progress
				paths = append(paths, filepath.Join(pattern, entry.Name()))
			}
		}
	case !strings.ContainsAny(pattern, "*?["):
		return nil, true, err
	default:
		if paths, err = filepath.Glob(pattern); err != nil {
			return nil, false, fmt.Errorf("%w; write a [ in a name as \\[", err)
		}
	}
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && (Profile{path, info}).isListed(paths) {
			files = append(files, Profile{path, info})
		}
	}
	if len(files) == 0 {
		return nil, false, ErrNoProfileYet
	}
	slices.SortFunc(files, func(a, b Profile) int { return cmp.Or(a.ModTime().Compare(b.ModTime()), cmp.Compare(a.Path, b.Path)) })
	return files[max(0, len(files)-MaxProfiles):], false, nil
}

// ErrNoProfileYet is for a folder or a glob with nothing to read.
var ErrNoProfileYet = errors.New("no nsys report or PyTorch trace is there yet; " + howToProfile)

func (f Profile) isListed(paths []string) bool {
	file, err := os.Open(f.Path)
	if err != nil {
		return false
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, nsys.HeadBytes))
	switch form := nsys.FormOf(head); {
	case form == nsys.Native:
		return !f.exportedIn(paths)
	case form == nsys.Export, profileName.MatchString(f.Path):
		return true
	}
	// PyTorch writes NAME.tmp, and renames it.
	return kineto.LooksLike(head) && !strings.HasSuffix(f.Path, ".tmp")
}

// exportedIn reports whether one of the paths is the report's export, which says
// the same and needs no nsys. An older one is left from an earlier run of that name.
func (f Profile) exportedIn(paths []string) bool {
	path := strings.TrimSuffix(f.Path, filepath.Ext(f.Path)) + ".sqlite"
	if _, listed := slices.BinarySearch(paths, path); !listed {
		return false
	}
	export, err := nsys.WholeExport(path)
	return err == nil && !export.ModTime().Before(f.ModTime())
}

const (
	settleTime = time.Second
	// A program that has held a file this long without writing is a viewer.
	writerPatience = time.Minute
)

// Settled reports whether the file's writer is done. Between two of its
// transactions an export looks whole, so its content cannot tell.
func (f Profile) Settled() bool {
	age := time.Since(f.ModTime()).Abs()
	return !f.Mode().IsRegular() || age > writerPatience || (age > settleTime && !openForWriting(f.Path))
}

// openForWriting asks for a lease, which Linux refuses while a writer has the
// file. Only a file's owner may ask, so false is not proof.
func openForWriting(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	_, err = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	return errors.Is(err, unix.EAGAIN)
}
