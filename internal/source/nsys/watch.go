package nsys

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// File is a report on disk.
type File struct {
	Path string
	os.FileInfo
}

// MaxFiles is how many of the newest reports of a folder or a glob are followed.
const MaxFiles = 1000

// A folder is listed often, so a gzipped report in it is told by its name.
var gzippedReport = regexp.MustCompile(`\.(sqlite|nsys-rep|qdrep)\.gz$`)

// List returns the reports that a path, a folder or a glob names, oldest first.
// Single says that it is the path of one file, which then may hold anything.
func List(pattern string) (files []File, single bool, err error) {
	var paths []string
	info, err := os.Stat(pattern)
	switch {
	case err == nil && !info.IsDir():
		return []File{{pattern, info}}, true, nil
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
		info, head, err := readHead(path)
		if err == nil && (FormOf(head) == Export || gzippedReport.MatchString(path) || (FormOf(head) == Native && !(File{path, info}).exportedIn(paths))) {
			files = append(files, File{path, info})
		}
	}
	if len(files) == 0 {
		return nil, false, errors.New("no nsys report is there yet; " + howToProfile)
	}
	slices.SortFunc(files, func(a, b File) int { return cmp.Or(a.ModTime().Compare(b.ModTime()), cmp.Compare(a.Path, b.Path)) })
	return files[max(0, len(files)-MaxFiles):], false, nil
}

// exportedIn reports whether one of the paths is the report's export, which says
// the same and needs no nsys. An older one is left from an earlier run of that name.
func (f File) exportedIn(paths []string) bool {
	path := strings.TrimSuffix(f.Path, filepath.Ext(f.Path)) + exportSuffix
	if _, listed := slices.BinarySearch(paths, path); !listed {
		return false
	}
	export, err := checkExport(path)
	return err == nil && !export.ModTime().Before(f.ModTime())
}

const (
	settleTime = time.Second
	// A program that has held a file this long without writing is a viewer.
	writerPatience = time.Minute
)

// Settled reports whether the file's writer is done. Between two of its
// transactions an export looks whole, so its content cannot tell.
func (f File) Settled() bool {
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
