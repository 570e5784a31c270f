package report

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/fleet"
)

// Stretch is a part of a job's timeline.
type Stretch struct {
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
	// Use is the largest loss where the losses matter, and else working.
	Use   string `json:"use"`
	Hours *Time  `json:"gpu_hours"`

	seconds diagnose.Account
}

func (s Stretch) joinedTo(next Stretch) Stretch {
	return Stretch{Start: s.Start, End: next.End, seconds: s.seconds.Plus(next.seconds)}
}

func (s Stretch) lead() diagnose.Use {
	if s.seconds.Total() == 0 {
		return diagnose.Unseen
	}
	return s.seconds.Lead()
}

// differenceFrom is in squared standard errors, as though the shares came from a glimpse every 30 s.
func (s Stretch) differenceFrom(next Stretch) (squares float64) {
	const glimpse, leastVariance = 30 * time.Second, 0.02
	if s.seconds.Total() == 0 || next.seconds.Total() == 0 {
		return math.MaxFloat64
	}
	for _, use := range diagnose.Uses {
		difference := s.seconds[use]/s.seconds.Total() - next.seconds[use]/next.seconds.Total()
		squares += difference * difference / 2
	}
	both, n, m := s.joinedTo(next).seconds, float64(s.End.Sub(s.Start)/glimpse), float64(next.End.Sub(next.Start)/glimpse)
	waiting := both[diagnose.Waiting] / both.Total()
	return squares * n * m / (n + m) / max(leastVariance, waiting*(1-waiting))
}

// timelineOf joins the most alike of neighbouring slices, until a few are left that differ by more than chance.
func timelineOf(job *fleet.Job) []Stretch {
	const mostStretches, beyondChance = 16, 25
	stretches := slicesOf(job)
	differences := make([]float64, len(stretches)-1)
	measure := func(i int) {
		if i >= 0 && i < len(differences) {
			differences[i] = stretches[i].differenceFrom(stretches[i+1])
		}
	}
	for i := range differences {
		measure(i)
	}
	for len(differences) > 0 && (len(stretches) > mostStretches || slices.Min(differences) < beyondChance) {
		i := slices.Index(differences, slices.Min(differences))
		stretches, differences = slices.Replace(stretches, i, i+2, stretches[i].joinedTo(stretches[i+1])), slices.Delete(differences, i, i+1)
		measure(i - 1)
		measure(i)
	}
	for i := len(stretches) - 2; i >= 0; i-- {
		if stretches[i].lead() == diagnose.Working && stretches[i+1].lead() == diagnose.Working {
			stretches = slices.Replace(stretches, i, i+2, stretches[i].joinedTo(stretches[i+1]))
		}
	}
	if first, last := &stretches[0], &stretches[len(stretches)-1]; job.From.Before(first.End) && job.To.After(last.Start) {
		first.Start, last.End = job.From.Truncate(time.Second), job.To.Truncate(time.Second)
	}
	return each(stretches, func(s Stretch) Stretch {
		s.Use, s.Hours = s.lead().String(), newTime(s.seconds.Times(1.0/secondsInAnHour))
		return s
	})
}

// slicesOf has an empty one for each long gap.
func slicesOf(job *fleet.Job) (all []Stretch) {
	const most, longGap = 2000, 10 * time.Minute
	length, sums := (1+job.To.Sub(job.From)/fleet.JobSlice/most)*fleet.JobSlice, map[time.Time]diagnose.Account{}
	for start, seconds := range job.Timeline {
		sums[start.Truncate(length)] = sums[start.Truncate(length)].Plus(seconds)
	}
	for _, start := range slices.SortedFunc(maps.Keys(sums), time.Time.Compare) {
		if last := len(all) - 1; last >= 0 && start.Sub(all[last].End) >= longGap {
			all = append(all, Stretch{Start: all[last].End, End: start})
		} else if last >= 0 {
			all[last].End = start
		}
		all = append(all, Stretch{Start: start, End: start.Add(length), seconds: sums[start]})
	}
	return all
}

func (s Stretch) row() Row {
	var shares []string
	for _, use := range usesToTell(s.seconds) {
		if share := s.seconds[use] / s.seconds.Total(); share >= 0.005 {
			shares = append(shares, use.String()+" "+percent(share))
		}
	}
	length := s.End.Sub(s.Start).Seconds()
	gpus, decimals := s.seconds.Total()/max(1, length), 0
	if gpus < 0.9 { // a MIG instance, or a share of a GPU
		decimals = 2
	}
	return rowOf(s.Start.Format("Jan 2 15:04"), Brief(length), numeral(rounded(gpus, decimals)), s.Use, cmp.Or(strings.Join(shares, ", "), "no sample, or no GPU"))
}
