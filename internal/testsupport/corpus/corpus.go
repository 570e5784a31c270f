// Package corpus opens the files of the corpus of real recordings, which is not part of the repository.
package corpus

import (
	"compress/gzip"
	"encoding/csv"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// ReadTable reads a file of tab-separated values with a header.
func ReadTable(path string) ([]map[string]string, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	reader := csv.NewReader(file)
	reader.Comma, reader.LazyQuotes = '\t', true
	records, err := reader.ReadAll()
	var rows []map[string]string
	for i := 1; i < len(records); i++ {
		row := map[string]string{}
		for column, name := range records[0] {
			row[name] = records[i][column]
		}
		rows = append(rows, row)
	}
	return rows, err
}

// Unpacked returns the path of the file or, if it is gzipped, of a plain copy in the folder.
func Unpacked(path, folder string) (string, error) {
	name, packed := strings.CutSuffix(filepath.Base(path), ".gz")
	if !packed {
		return path, nil
	}
	from, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer from.Close()
	content, err := gzip.NewReader(from)
	if err != nil {
		return "", err
	}
	to, err := os.Create(filepath.Join(folder, name))
	if err != nil {
		return "", err
	}
	_, err = io.Copy(to, content)
	return to.Name(), errors.Join(err, to.Close())
}
