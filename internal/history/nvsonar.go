package history

import (
	"bufio"
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// Imported says what became of NVSonar's lines.
type Imported struct {
	Files int
	Added int
	// Present lines were stored before. Pruned ones are past the retention, or thinned as old entries are.
	Present, Pruned int
	// Bad counts the lines and files that cannot be read, and Problems names the first of each file.
	Bad      int
	Problems []string
}

const (
	importedPrefix = "nvsonar:"
	namedInFile    = 5
	// NVSonar's lines are about 400 bytes.
	longestLine = 1 << 20
	longestName = 128
	// Each index and name is a GPU. One machine's history has a few.
	mostImportedGPUs = 1024
	// Other writers wait for one batch at most.
	importBatch = 5000
)

// ImportNVSonar adds the good lines of NVSonar's history files. Adding them again changes nothing.
func (s *Store) ImportNVSonar(ctx context.Context, files []string) (Imported, error) {
	in := importer{ctx: ctx, store: s, gpus: map[gpu.Device]bool{}}
	for _, path := range files {
		if err := in.readFile(path); err != nil {
			return in.Imported, err
		}
	}
	if err := in.flush(); err != nil {
		return in.Imported, err
	}
	err := s.write(ctx, in.settle)
	return in.Imported, err
}

// NVSonarFiles lists the history files of a folder. A file stands for itself.
func NVSonarFiles(path string) (files []string, err error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, err
	}
	listed, err := os.ReadDir(path)
	for _, file := range listed {
		if strings.EqualFold(filepath.Ext(file.Name()), ".jsonl") {
			files = append(files, filepath.Join(path, file.Name()))
		}
	}
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("%s holds no .jsonl file of NVSonar's", path)
	}
	return files, err
}

type importer struct {
	Imported
	ctx      context.Context
	store    *Store
	batch    []Entry
	gpus     map[gpu.Device]bool
	inserted [][2]int64 // gpu and time
}

func (in *importer) readFile(path string) error {
	in.Files++
	bad := 0
	reject := func(problem string) {
		if in.Bad, bad = in.Bad+1, bad+1; bad <= namedInFile {
			in.Problems = append(in.Problems, problem)
		}
	}
	file, err := os.Open(path)
	if err != nil {
		reject(err.Error())
		return nil
	}
	defer file.Close()
	lines := bufio.NewScanner(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, longestLine)
	number := 1
	for ; lines.Scan() && in.ctx.Err() == nil; number++ {
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		if entry, err := parseLine(lines.Bytes(), in.store.now()); err != nil {
			reject(fmt.Sprintf("%s:%d: %v", path, number, err))
		} else if in.gpus[entry.Device] = true; len(in.gpus) > mostImportedGPUs {
			return fmt.Errorf("%s:%d: the files name more than %d GPUs, the most that one import may; import each machine's on its own", path, number, mostImportedGPUs)
		} else if in.batch = append(in.batch, entry); len(in.batch) == importBatch {
			if err := in.flush(); err != nil {
				return err
			}
		}
	}
	if bad > namedInFile {
		in.Problems = append(in.Problems, fmt.Sprintf("%s: %d more bad lines", path, bad-namedInFile))
	}
	if err := lines.Err(); err != nil {
		if errors.Is(err, bufio.ErrTooLong) {
			err = errors.New("the line is longer than 1 MiB")
		}
		in.Bad++
		in.Problems = append(in.Problems, fmt.Sprintf("%s:%d: the rest of the file is not read: %v", path, number, err))
	}
	return in.ctx.Err()
}

func (in *importer) flush() error {
	batch := in.batch
	in.batch = nil
	return in.store.write(in.ctx, func(tx *sql.Tx) error {
		insert, err := tx.PrepareContext(in.ctx, insertRow) // closed with the transaction
		if err != nil {
			return err
		}
		ids := map[gpu.Device]int64{}
		for _, e := range batch {
			if ids[e.Device] == 0 {
				if ids[e.Device], err = register(in.ctx, tx, importedKey(e.Device.Index, e.Device.Name), e.Device); err != nil {
					return err
				}
			}
			r := e.row()
			r.Load.Held = math.NaN() // NVSonar records neither the power limit nor clock settings
			result, err := insert.ExecContext(in.ctx, append(r.values(), ids[e.Device])...)
			if err != nil {
				return err
			}
			if count, _ := result.RowsAffected(); count == 0 {
				in.Present++
			} else {
				in.inserted = append(in.inserted, [2]int64{ids[e.Device], e.Time.UnixMilli()})
			}
		}
		return nil
	})
}

// settle counts as added only what the retention keeps.
func (in *importer) settle(tx *sql.Tx) error {
	if len(in.inserted) == 0 {
		return nil
	}
	if _, err := prune(in.ctx, tx, in.store.now(), true); err != nil {
		return err
	}
	keys, err := json.Marshal(in.inserted)
	if err != nil {
		return err
	}
	err = tx.QueryRowContext(in.ctx, "SELECT count(*) FROM entries WHERE (gpu, time) IN (SELECT value ->> 0, value ->> 1 FROM json_each(?))", string(keys)).Scan(&in.Added)
	in.Pruned = len(in.inserted) - in.Added
	return err
}

func importedKey(index int, name string) string {
	return fmt.Sprintf("%s%d:%s", importedPrefix, index, strings.Join(strings.Fields(name), " "))
}
