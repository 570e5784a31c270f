package smilog

import (
	"errors"
	"fmt"
	"strings"
)

// Query is a --query-gpu list with every column that the diagnosis uses.
const Query = "timestamp,index,uuid,name,utilization.gpu,utilization.memory,memory.used,memory.total," +
	"power.draw,power.limit,enforced.power.limit,temperature.gpu,clocks.sm,clocks.max.sm,clocks_throttle_reasons.active"

const (
	howToRecord = "record a log with: nvidia-smi --query-gpu=" + Query + " --format=csv -l 1"
	howToName   = "name its columns in order as --query-gpu does, with --columns (replay.columns in the collector), " +
		"such as timestamp,index,utilization.gpu, and - for one to leave out"
)

var errNoRows = errors.New("it has a header and no rows, so the logger stopped before its first sample; " + howToRecord)

// isPowerShellView reports whether a line starts with a heading that spaces or a colon set apart.
func isPowerShellView(line string) bool {
	words := strings.Fields(line)
	return len(words) > 1 && queryColumns[canonical(words[0])].role != ignored && !strings.ContainsAny(line, ",;\t")
}

// whyNoRows names the likeliest reason that a file gave no row at all.
func (r *lineReader) whyNoRows() error {
	first := r.firstLine
	switch {
	case first == "":
		return errors.New("the file is empty; " + howToRecord)
	case len(r.errors) > 0 && r.firstFault == nil && r.headless == 0:
		return fmt.Errorf("it holds nvidia-smi's error, %q, and no readings; fix the driver or the GPU, and record again", r.errors[0].Words)
	case r.firstFault != nil && r.given != nil:
		return fmt.Errorf("no row fits the given columns (%w); %s", r.firstFault, howToName)
	case r.firstFault != nil:
		return fmt.Errorf("no row is whole, so the file is cut off or was altered (%w); use the log as it was written, or %s",
			r.firstFault, howToRecord)
	case r.layout != nil && r.given == nil:
		return errNoRows
	case r.headers.unfit != nil:
		return r.headers.unfit
	case first == "#TYPE System.String", first == `"Length"`, strings.HasPrefix(first, `"PSPath"`):
		return errors.New("PowerShell's Export-Csv was given lines of text, and saved only their lengths; record again, and save with Set-Content")
	case isPowerShellView(first):
		return errors.New("it is a table or list laid out for the screen, as PowerShell's Out-File saves objects; save them with Export-Csv")
	case r.headless > 1 && !strings.ContainsAny(first, ",;\t") && len(strings.Fields(first)) > 2 && isValue(strings.TrimSpace(first)):
		return fmt.Errorf("it has columns of numbers and no header, as dmon's output has without its # lines (it starts %.100q); %s", first, howToName)
	case strings.ContainsAny(first, ",;\t") && !strings.ContainsAny(first[:1], "{<"):
		return fmt.Errorf("it has no header that names a reading of a GPU's (it starts %.100q); if it is a GPU log, %s",
			first, howToName)
	}
	return fmt.Errorf("it is neither an nvidia-smi log (--query-gpu CSV or dmon) nor a PyTorch trace, nsys report or Triton capture "+
		"(it starts %.60q); %s", first, howToRecord)
}
