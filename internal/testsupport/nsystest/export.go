// Package nsystest writes synthetic SQLite exports in nsys's layout, for tests and benchmarks.
package nsystest

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite" // the driver
)

// Export is a file being written.
type Export struct {
	Path string

	tb       testing.TB
	db       *sql.DB
	launches int
}

// GlobalPID is the traced process's id as nsys writes it; its main thread's is one more.
const GlobalPID = 1<<48 | 4242<<24

// Open goes on with a file.
func Open(tb testing.TB, path string) *Export {
	tb.Helper()
	db, err := sql.Open("sqlite", path+"?_pragma=journal_mode(off)&_pragma=synchronous(off)")
	require.NoError(tb, err)
	return &Export{Path: path, tb: tb, db: db, launches: 1}
}

// New starts an export of a machine with that many GPUs, each with 100 SMs.
func New(tb testing.TB, gpus int) *Export {
	tb.Helper()
	e := Open(tb, filepath.Join(tb.TempDir(), "report.sqlite"))
	e.Exec(`CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value TEXT NOT NULL UNIQUE);
		CREATE TABLE TARGET_INFO_GPU (id INTEGER, name TEXT, busLocation TEXT, uuid TEXT, smCount INTEGER, cuDevice INTEGER)`)
	for id := range gpus {
		e.Exec("INSERT INTO TARGET_INFO_GPU VALUES (?1, 'Synthetic GPU', printf('0000:%02x:00.0', ?1 + 1), ?2, 100, ?1)", id, strings.TrimPrefix(UUID(id), "GPU-"))
	}
	return e
}

// UUID is a GPU's UUID as NVML gives it.
func UUID(id int) string { return fmt.Sprintf("GPU-00000000-0000-0000-0000-%012x", id) }

// TypeID marks the samples of a GPU.
func TypeID(id int) int64 { return 1<<48 | 1<<32 | int64(id) }

// Exec runs SQL on the export.
func (e *Export) Exec(query string, args ...any) *Export {
	e.tb.Helper()
	_, err := e.db.Exec(query, args...)
	require.NoError(e.tb, err)
	return e
}

// Counter is a metric's name, and its value as SQL in the sample's number i and its time t in ns.
type Counter struct{ Name, Value string }

// Work returns the counters of a GPU whose units are this active, in %.
func Work(sms, tensor, dram string) []Counter {
	return []Counter{
		{"GPC Clock Frequency [MHz]", "1410000000"}, {"GR Active [Throughput %]", "iif(" + sms + " > 0, 100, 1)"},
		{"SMs Active [Throughput %]", sms}, {"SM Issue [Throughput %]", "(" + sms + ") / 5"}, {"Tensor Active [Throughput %]", tensor},
		{"DRAM Read Bandwidth [Throughput %]", dram}, {"DRAM Write Bandwidth [Throughput %]", "0"},
	}
}

// Counters adds samples of a GPU, each of which covers the period from its time on.
func (e *Export) Counters(id int, start, period time.Duration, samples int, counters ...Counter) *Export {
	e.tb.Helper()
	e.Exec(`CREATE TABLE IF NOT EXISTS TARGET_INFO_GPU_METRICS (typeId INTEGER, sourceId INTEGER, typeName TEXT, metricId INTEGER, metricName TEXT, UNIQUE (typeId, metricId));
		CREATE TABLE IF NOT EXISTS GPU_METRICS (rawTimestamp INTEGER, timestamp INTEGER, typeId INTEGER, metricId INTEGER, value INTEGER)`)
	value := "CASE metricId"
	for metric, c := range counters {
		e.Exec("INSERT OR IGNORE INTO TARGET_INFO_GPU_METRICS VALUES (?1, ?1, '', ?2, ?3)", TypeID(id), metric, c.Name)
		value += fmt.Sprintf(" WHEN %d THEN %s", metric, c.Value)
	}
	return e.Exec(`WITH RECURSIVE samples(i, t) AS (SELECT 0, ?1 UNION ALL SELECT i + 1, t + ?2 FROM samples LIMIT ?3)
		INSERT INTO GPU_METRICS SELECT t, t, typeId, metricId, `+value+` END FROM samples CROSS JOIN TARGET_INFO_GPU_METRICS WHERE typeId = ?4`,
		int64(start), int64(period), samples, TypeID(id))
}

// Repeat is an operation that starts Count times, once every Period.
type Repeat struct {
	GPU                 int
	Start, Took, Period time.Duration
	Count               int
}

func (r Repeat) series() string {
	return fmt.Sprintf("WITH RECURSIVE ops(i, start) AS (SELECT 0, %d UNION ALL SELECT i + 1, start + %d FROM ops LIMIT %d) ", r.Start, r.Period, max(1, r.Count))
}

// Kernels adds launches of a kernel with that many blocks, and the 4 µs calls that start them.
func (e *Export) Kernels(name string, blocks int, r Repeat) *Export {
	e.tb.Helper()
	e.Exec(`CREATE TABLE IF NOT EXISTS CUPTI_ACTIVITY_KIND_KERNEL (start INTEGER, end INTEGER, deviceId INTEGER, correlationId INTEGER,
			globalPid INTEGER, shortName INTEGER, gridX INTEGER, gridY INTEGER, gridZ INTEGER);
		CREATE TABLE IF NOT EXISTS CUPTI_ACTIVITY_KIND_RUNTIME (start INTEGER, end INTEGER, globalTid INTEGER, correlationId INTEGER)`)
	e.Exec("INSERT OR IGNORE INTO StringIds (value) VALUES (?)", name)
	e.Exec(r.series()+"INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL SELECT start, start + ?, ?, i + ?, ?, (SELECT id FROM StringIds WHERE value = ?), ?, 1, 1 FROM ops",
		int64(r.Took), r.GPU, e.launches, GlobalPID, name, blocks)
	e.Exec(r.series()+"INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME SELECT start - 5000, start - 1000, ?, i + ? FROM ops", GlobalPID+1, e.launches)
	e.launches += max(1, r.Count)
	return e
}

// CUPTI's numbers for copies and for the kinds of host memory.
const (
	HostToDevice = 1
	DeviceToHost = 2
	Pageable     = 0
	Pinned       = 1
)

// Copies adds copies of that many bytes each.
func (e *Export) Copies(copyKind, hostMemory int, bytes int64, r Repeat) *Export {
	e.tb.Helper()
	e.Exec(`CREATE TABLE IF NOT EXISTS CUPTI_ACTIVITY_KIND_MEMCPY (start INTEGER, end INTEGER, deviceId INTEGER, globalPid INTEGER,
		bytes INTEGER, copyKind INTEGER, srcKind INTEGER, dstKind INTEGER, migrationCause INTEGER)`)
	return e.Exec(r.series()+"INSERT INTO CUPTI_ACTIVITY_KIND_MEMCPY SELECT start, start + ?1, ?2, ?3, ?4, ?5, iif(?5 = 1, ?6, 2), iif(?5 = 1, 2, ?6), NULL FROM ops",
		int64(r.Took), r.GPU, GlobalPID, bytes, copyKind, hostMemory)
}

// Ranges adds NVTX ranges on the main thread.
func (e *Export) Ranges(name string, r Repeat) *Export {
	e.tb.Helper()
	e.Exec("CREATE TABLE IF NOT EXISTS NVTX_EVENTS (start INTEGER, end INTEGER, text TEXT, textId INTEGER, globalTid INTEGER)")
	return e.Exec(r.series()+"INSERT INTO NVTX_EVENTS SELECT start, start + ?, ?, NULL, ? FROM ops", int64(r.Took), name, GlobalPID+1)
}

// Done closes the export and returns its path.
func (e *Export) Done() string {
	e.tb.Helper()
	require.NoError(e.tb, e.db.Close())
	return e.Path
}

// Steady returns the path of one GPU's export: 0.1 s of samples, and no trace.
func Steady(tb testing.TB, sms, tensor, dram int) string {
	tb.Helper()
	return New(tb, 1).Counters(0, 0, 100*time.Microsecond, 1000, Work(fmt.Sprint(sms), fmt.Sprint(tensor), fmt.Sprint(dram))...).Done()
}
