// Package history keeps each GPU's health over time in one SQLite file, which
// any number of processes may write.
package history

import (
	"context"
	"database/sql"
	_ "embed"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

const (
	applicationID = 0x47574859 // "GWHY"
	schemaVersion = 1
	// Off is the path that turns the history off.
	Off = "off"
)

//go:embed schema.sql
var schema string

// The reasons for which a file is refused.
var (
	ErrForeign = errors.New("it is not a gpuwhy history, and is left untouched; choose another path")
	ErrNewer   = errors.New("a newer gpuwhy wrote it, and it is left untouched; upgrade, or choose another path")
	ErrDamaged = errors.New("it is damaged, and is left untouched; move it away to start a new history")
)

// DefaultPath returns where the history is kept. It is Off where the user asks
// for that, or has no home.
func DefaultPath() string {
	if path := os.Getenv("GPUWHY_HISTORY"); path != "" {
		return path
	}
	state := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(state) {
		home, err := os.UserHomeDir()
		if err != nil {
			return Off
		}
		state = filepath.Join(home, ".local", "state")
	}
	return filepath.Join(state, "gpuwhy", "history.sqlite")
}

// Store is an open history.
type Store struct {
	db   *sql.DB
	path string
	now  func() time.Time
}

// Closing any descriptor of a file drops all of the process's locks on it, so a
// header is read only while no transaction is open.
var transactions sync.RWMutex

// Open opens the history, and makes it if there is none.
func Open(ctx context.Context, path string) (*Store, error) { return open(ctx, path, "rwc") }

// OpenExisting makes nothing. With no history, its error is fs.ErrNotExist.
func OpenExisting(ctx context.Context, path string) (*Store, error) { return open(ctx, path, "rw") }

func open(ctx context.Context, path, mode string) (*Store, error) {
	s := &Store{path: path, now: time.Now}
	err := inspectHeader(path)
	if errors.Is(err, fs.ErrNotExist) && mode == "rwc" {
		err = os.MkdirAll(filepath.Dir(path), 0o755)
	}
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		return nil, s.explain(err)
	}
	// The rollback journal, unlike WAL, needs no shared memory, which a home on NFS lacks.
	address := url.URL{Scheme: "file", Path: path, RawQuery: "mode=" + mode +
		"&_txlock=immediate&_pragma=busy_timeout(10000)&_pragma=trusted_schema(0)&_pragma=temp_store(memory)"}
	if s.db, err = sql.Open("sqlite", address.String()); err != nil {
		return nil, s.explain(err)
	}
	s.db.SetMaxOpenConns(1)
	if err = s.verify(ctx); errors.Is(err, fs.ErrNotExist) && mode == "rwc" {
		err = s.create(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, s.db.Close())
	}
	return s, nil
}

// Close loses nothing: each write is on disk when it returns.
func (s *Store) Close() error { return s.db.Close() }

// inspectHeader comes before SQLite, which would replay another program's journal into the file.
func inspectHeader(path string) error {
	switch info, err := os.Stat(path); {
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return errors.New("it is not a plain file")
	}
	transactions.Lock()
	defer transactions.Unlock()
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	const magic, versionAt, applicationAt = "SQLite format 3\x00", 60, 68
	var header [100]byte
	switch _, err := io.ReadFull(file, header[:]); {
	case errors.Is(err, io.EOF):
		return fs.ErrNotExist // another process may be making it
	case err != nil && !errors.Is(err, io.ErrUnexpectedEOF):
		return err
	case string(header[:len(magic)]) != magic:
		return ErrForeign
	}
	return identify(int64(binary.BigEndian.Uint32(header[applicationAt:])), int64(binary.BigEndian.Uint32(header[versionAt:])))
}

func identify(application, version int64) error {
	switch {
	case application != applicationID:
		return ErrForeign
	case version > schemaVersion:
		return ErrNewer
	case version < 1:
		return ErrDamaged
	}
	return nil
}

// identifyLocked is the last word, as the file may change after its header is read.
func identifyLocked(ctx context.Context, tx *sql.Tx) error {
	var application, version, objects int64
	err := tx.QueryRowContext(ctx, "SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version").Scan(&application, &version, &objects)
	switch {
	case err != nil:
		return err
	case application == 0 && objects == 0:
		return fs.ErrNotExist
	}
	return identify(application, version)
}

func (s *Store) verify(ctx context.Context) error {
	return s.read(ctx, func(tx *sql.Tx) error {
		var state string
		if err := tx.QueryRowContext(ctx, "PRAGMA quick_check(1)").Scan(&state); err != nil {
			return err
		}
		var tables int
		err := tx.QueryRowContext(ctx, "SELECT count(*) FROM sqlite_schema WHERE name IN ('gpus', 'entries', 'scores', 'retention')").Scan(&tables)
		if err == nil && (state != "ok" || tables != 4) {
			return ErrDamaged
		}
		return err
	})
}

func (s *Store) create(ctx context.Context) error {
	return s.transact(ctx, false, func(tx *sql.Tx) error {
		if err := identifyLocked(ctx, tx); !errors.Is(err, fs.ErrNotExist) {
			return err // another process came first
		}
		_, err := tx.ExecContext(ctx, schema+fmt.Sprintf("PRAGMA application_id = %d; PRAGMA user_version = %d; INSERT INTO retention VALUES (%d, %d, %d, 0)",
			applicationID, schemaVersion, DefaultRetention.Milliseconds(), defaultBytes, s.now().UnixMilli()))
		return err
	})
}

func (s *Store) read(ctx context.Context, work func(*sql.Tx) error) error {
	return s.transact(ctx, true, func(tx *sql.Tx) error {
		if err := identifyLocked(ctx, tx); err != nil {
			return err
		}
		return work(tx)
	})
}

// write stores all of the work or none.
func (s *Store) write(ctx context.Context, work func(*sql.Tx) error) error {
	var oversized bool
	err := s.transact(ctx, false, func(tx *sql.Tx) (err error) {
		if err = identifyLocked(ctx, tx); err != nil {
			return err
		}
		if err = work(tx); err != nil {
			return err
		}
		oversized, err = prune(ctx, tx, s.now(), false)
		return err
	})
	if err == nil && oversized {
		transactions.RLock()
		defer transactions.RUnlock()
		_, _ = s.db.ExecContext(ctx, "VACUUM") // the work is stored, and the next write tries this again
	}
	return err
}

func (s *Store) transact(ctx context.Context, readOnly bool, work func(*sql.Tx) error) error {
	transactions.RLock()
	defer transactions.RUnlock()
	// The statements heed the context. A transaction that did would be rolled back after the lock above is gone.
	tx, err := s.db.BeginTx(context.WithoutCancel(ctx), &sql.TxOptions{ReadOnly: readOnly})
	if err != nil {
		return s.explain(err)
	}
	if err := work(tx); err != nil {
		_ = tx.Rollback() // SQLite may have done so itself
		return s.explain(err)
	}
	return s.explain(tx.Commit())
}

func (s *Store) explain(err error) error {
	if err == nil {
		return nil
	}
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		switch failure.Code() & 0xff {
		case sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB:
			err = ErrDamaged
		case sqlite3.SQLITE_BUSY:
			err = errors.New("another process keeps it locked")
		}
	}
	return fmt.Errorf("history %s: %w", s.path, err)
}
