package assess

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

// Logs judges files one after another, and then compares the logs that cover the same time, as those of a job's nodes do.
type Logs struct {
	Window time.Duration

	spool spool
	dated []*datedLog
}

type datedLog struct {
	savedLog
	name  string
	notes []string
	// ids has the GPUs that could be known again in another log.
	ids []string
}

// Judge is Stream for one of the files. The name must be its own, and stands for the host where the log has none.
func (l *Logs) Judge(name string, stream gpu.Stream) (*Result, error) {
	if recording, inMemory := stream.(*gpu.Recording); inMemory && (recording.Profiled || !recording.Dated) {
		return Stream(stream, l.Window)
	}
	log := &datedLog{savedLog: savedLog{spool: &l.spool, offset: l.spool.size}, name: name}
	result, err := Stream(savedStream{stream, log}, l.Window)
	if err != nil || !result.Dated {
		l.spool.size = log.offset
		return result, err
	}
	for _, d := range log.devices {
		if d.UUID+d.Host != "" {
			log.ids = append(log.ids, d.ID())
		}
	}
	log.notes, l.dated = result.Notes, append(l.dated, log)
	return result, nil
}

type savedStream struct {
	gpu.Stream
	log *datedLog
}

func (s savedStream) Rounds() iter.Seq[[]gpu.Observation] { return s.log.save(s.Stream.Rounds()) }

// Close frees the temporary file.
func (l *Logs) Close() {
	if l.spool.file != nil {
		l.spool.file.Close()
	}
}

// Comparison is what the other logs add to one.
type Comparison struct {
	Name string
	// Note says what the log was compared with, or why it could not be.
	Note string
	// Result has only the GPUs that lag or wait for one that does. The others stay as they were judged alone.
	Result
}

// maxCompared bounds the memory of one comparison, and its time, which can grow with the square of the GPUs.
const maxCompared = 2048

// Compare yields a comparison for each log that shares its time with a log of other GPUs.
func (l *Logs) Compare(ctx context.Context) iter.Seq[Comparison] {
	return func(yield func(Comparison) bool) {
		distinct, repeats := l.distinctLogs()
		for _, group := range l.groups(distinct) {
			assessments, err := l.judgeTogether(ctx, group)
			for _, log := range group {
				c := Comparison{Name: log.name}
				if err != nil {
					c.Note = fmt.Sprintf("Not compared with the other logs of the same time: %v.", err)
				} else {
					c.Note, c.Result = l.noteOn(log, group), log.revised(assessments)
				}
				if !yield(c) {
					return
				}
				for _, repeat := range repeats[log] {
					if !yield(repeat.comparedAs(log, c)) {
						return
					}
				}
			}
		}
	}
}

// overlap leaves out the seconds in which one job ends as the next starts.
func (l *Logs) overlap(a, b *datedLog) bool {
	shorter := min(a.end.Sub(a.start), b.end.Sub(b.start))
	shared := min(shorter, a.end.Sub(b.start), b.end.Sub(a.start))
	return shared > 0 && shared >= min(l.Window, shorter/2)
}

func (d *datedLog) isCopyOf(other *datedLog) bool {
	return d.err == nil && d.checksum == other.checksum && slices.Equal(d.devices, other.devices)
}

func (d *datedLog) sharesGPUs(other *datedLog) bool {
	return d.isCopyOf(other) || slices.ContainsFunc(d.ids, func(id string) bool { return slices.Contains(other.ids, id) })
}

// distinctLogs sets aside each log that repeats an earlier one's GPUs and time, as a GPU is no witness of itself.
func (l *Logs) distinctLogs() (distinct []*datedLog, repeats map[*datedLog][]*datedLog) {
	repeats = map[*datedLog][]*datedLog{}
	for _, log := range l.dated {
		if i := slices.IndexFunc(distinct, func(d *datedLog) bool { return l.overlap(log, d) && log.sharesGPUs(d) }); i >= 0 {
			repeats[distinct[i]] = append(repeats[distinct[i]], log)
		} else {
			distinct = append(distinct, log)
		}
	}
	return distinct, repeats
}

func (d *datedLog) comparedAs(original *datedLog, c Comparison) Comparison {
	if c.Name = d.name; d.isCopyOf(original) {
		return c
	}
	return Comparison{Name: d.name, Note: "Not compared with the other logs, as " + original.name + " has the same GPUs at the same time."}
}

// groups joins the logs that overlap, and leaves out those that stand alone.
func (l *Logs) groups(logs []*datedLog) (groups [][]*datedLog) {
	for len(logs) > 0 {
		group := []*datedLog{logs[0]}
		logs = logs[1:]
		for i := 0; i < len(group); i++ {
			logs = slices.DeleteFunc(logs, func(log *datedLog) bool {
				joins := l.overlap(group[i], log)
				if joins {
					group = append(group, log)
				}
				return joins
			})
		}
		if len(group) > 1 {
			groups = append(groups, group)
		}
	}
	return groups
}

func (l *Logs) noteOn(log *datedLog, group []*datedLog) string {
	others := slices.DeleteFunc(slices.Clone(group), func(d *datedLog) bool { return d == log || !l.overlap(d, log) })
	if len(others) == 1 {
		return "Compared for stragglers with " + others[0].name + ", over the time that they share."
	}
	return fmt.Sprintf("Compared for stragglers with the %d other logs that share time with it.", len(others))
}

// amongOthers gives a GPU an id and a label that no GPU of another log has.
func (d *datedLog) amongOthers(device gpu.Device) gpu.Device {
	device.UUID = d.name + "\x00" + device.ID()
	if strings.Contains(device.Host, " ") { // no host name, but a reader's "task 1" or "node 1", which other logs have too
		device.Host += " of " + d.name
	}
	device.Host = cmp.Or(device.Host, d.name)
	return device
}

func (l *Logs) judgeTogether(ctx context.Context, group []*datedLog) (map[string]diagnose.Assessment, error) {
	if err := failureOf(group); err != nil {
		return nil, err
	}
	judge := diagnose.NewJudge(diagnose.Options{Window: l.Window})
	var readers []*logReader
	for _, log := range group {
		devices := make([]gpu.Device, len(log.devices))
		for i, device := range log.devices {
			devices[i] = log.amongOthers(device)
		}
		for head, rows := log.read(devices), 0; rows < DefaultHead && head.next(); rows += len(head.round) {
			judge.Preview(head.round)
		}
		readers = append(readers, log.read(devices))
	}
	for round := range merged(readers) {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		judge.Observe(round)
	}
	return judge.Finish(), failureOf(group)
}

func failureOf(group []*datedLog) error {
	gpus := 0
	for _, log := range group {
		if gpus += len(log.devices); log.err != nil {
			return fmt.Errorf("that needs a temporary file, and %w; give fewer logs, or set TMPDIR to a folder with room", log.err)
		}
	}
	if gpus > maxCompared {
		return fmt.Errorf("they hold more than %d GPUs; give the logs of one job", maxCompared)
	}
	return nil
}

// revised has the log's GPUs of which the comparison has something to say.
func (d *datedLog) revised(assessments map[string]diagnose.Assessment) Result {
	assessmentOf := func(device gpu.Device) diagnose.Assessment { return assessments[d.amongOthers(device).ID()] }
	result := Result{Recording: gpu.Recording{Dated: true, Notes: d.notes}}
	if !slices.ContainsFunc(d.devices, func(device gpu.Device) bool { return lagsOrWaits(assessmentOf(device)) }) {
		return result
	}
	var tracks gpu.Tracks
	for r := d.read(d.devices); r.next(); {
		tracks.Observe(r.round)
	}
	for _, track := range tracks.All() {
		if a := assessmentOf(track.Device); lagsOrWaits(a) {
			result.Tracks, result.Assessments = append(result.Tracks, track), append(result.Assessments, a)
		}
	}
	return result
}

func lagsOrWaits(a diagnose.Assessment) bool {
	return slices.ContainsFunc(a.Outliers, diagnose.Outlier.Lags) || a.Cause == diagnose.SlowPeer ||
		slices.ContainsFunc(a.Phases, func(p diagnose.Phase) bool { return p.Cause == diagnose.SlowPeer })
}
