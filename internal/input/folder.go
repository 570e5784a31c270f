package input

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// MaxFiles bounds the files of one folder, so that a home folder given by mistake is refused at once.
const MaxFiles = 10_000

// Entry is a file to read.
type Entry struct {
	Path string
	// InFolder marks a file that the user did not name, and that may be about anything.
	InFolder bool
}

// List replaces each folder among the paths by its files. It lists all that it can, beside any error.
func List(paths []string) (entries []Entry, err error) {
	var failures []error
	for _, path := range paths {
		if info, err := os.Stat(path); path == Stdin || err != nil || !info.IsDir() {
			entries = append(entries, Entry{Path: path})
			continue
		}
		files, err := filesIn(path)
		if err == nil && len(files) == 0 {
			err = Named(path, errors.New("the folder holds no files; name a log, or a folder of logs"))
		}
		failures = append(failures, err)
		for _, file := range files {
			entries = append(entries, Entry{file, true})
		}
	}
	return entries, errors.Join(failures...)
}

var digits = regexp.MustCompile(`\d+`)

// filesIn is in natural order. It leaves out hidden names, links to folders, and pipes, which would block.
func filesIn(folder string) (files []string, err error) {
	var failures []error
	root := folder + string(filepath.Separator) // so that a link is followed
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch hidden := path != root && strings.HasPrefix(entry.Name(), "."); {
		case err != nil:
			failures = append(failures, Named(filepath.Clean(path), err))
		case hidden && entry.IsDir():
			return fs.SkipDir
		case !hidden && Rereadable(path):
			files = append(files, path)
		}
		if len(files) > MaxFiles {
			return fmt.Errorf("the folder holds more than %d files; name one with fewer", MaxFiles)
		}
		return nil
	})
	if err != nil {
		return nil, Named(folder, err)
	}
	keys := make(map[string]string, len(files))
	for _, file := range files {
		keys[file] = digits.ReplaceAllStringFunc(file, func(number string) string { return fmt.Sprintf("%020s", number) })
	}
	slices.SortStableFunc(files, func(a, b string) int { return strings.Compare(keys[a], keys[b]) })
	return files, errors.Join(failures...)
}
