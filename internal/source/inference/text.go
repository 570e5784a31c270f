package inference

import (
	"bytes"
	"math"
	"regexp"
	"strconv"
)

// plainText makes Prometheus text of what people save and paste. Each line keeps its number, for the errors.
func plainText(text []byte) []byte {
	text = withoutPrompts(text)
	openMetrics := bytes.HasSuffix(bytes.TrimSpace(text), []byte("\n# EOF"))
	plain := make([]byte, 0, len(text)+1)
	for line := range bytes.Lines(text) {
		// Windows and a terminal leave a CR or spaces, and a paste or $(curl) leaves the last line open.
		if line = bytes.TrimRight(line, " \t\r\n"); openMetrics {
			line = fromOpenMetrics(line)
		}
		plain = append(append(plain, line...), '\n')
	}
	return plain
}

var (
	// A paste may start with the command, curl's progress meter or the header that curl -i prints.
	pasteStart  = regexp.MustCompile(`^\s*(HTTP/[\d.]+ \d{3}|% Total |([^\n{]*[$#%>❯] *)?(curl|wget|cat|kubectl|docker)(\.exe)? )`)
	firstMetric = regexp.MustCompile(`(?m)^[ \t]*(# (HELP|TYPE) |[A-Za-z_][\w:]*\w(\{\w+="| [-+\d]))`)
	barePrompt  = regexp.MustCompile(`^[^{]*[$%>❯]$`)
)

func withoutPrompts(text []byte) []byte {
	if !pasteStart.Match(text[:min(len(text), maxLineBytes)]) {
		return text
	}
	first := firstMetric.FindIndex(text)
	if first == nil {
		return text
	}
	newline := []byte("\n")
	text = append(bytes.Repeat(newline, bytes.Count(text[:first[0]], newline)), text[first[0]:]...)
	trimmed := bytes.TrimRight(text, " \t\r\n")
	if last := bytes.LastIndexByte(trimmed, '\n') + 1; barePrompt.Match(trimmed[last:]) {
		return text[:last]
	}
	return text
}

var (
	openMetricsType = regexp.MustCompile(`^\s*# TYPE \S+ (unknown|info|stateset|gaugehistogram)$`)
	// The groups are the series with its value, and the timestamp. An exemplar may follow.
	openMetricsSample = regexp.MustCompile(`^(\s*[\w:]+(?:\{(?:[^"}]|"(?:[^"\\]|\\.)*")*\})? \S+)(?: ([\d.eE+]+))?(?: # \{.*)?$`)
)

// fromOpenMetrics drops what Prometheus text lacks, and turns a timestamp's seconds into milliseconds.
func fromOpenMetrics(line []byte) []byte {
	parts := openMetricsSample.FindSubmatch(line)
	switch {
	case openMetricsType.Match(line):
		return nil
	case parts == nil:
		return line
	case parts[2] == nil:
		return parts[1]
	}
	seconds, err := strconv.ParseFloat(string(parts[2]), 64)
	if err != nil {
		return line
	}
	return strconv.AppendFloat(append(bytes.Clone(parts[1]), ' '), math.Round(1e3*seconds), 'f', 0, 64)
}
