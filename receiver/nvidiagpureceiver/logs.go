package nvidiagpureceiver

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/receiver"
	"go.uber.org/zap"

	"github.com/gpuwhy/gpuwhy/internal/diagnose"
	"github.com/gpuwhy/gpuwhy/internal/monitor"
	"github.com/gpuwhy/gpuwhy/receiver/nvidiagpureceiver/internal/metadata"
)

type logsScraper struct {
	watch
	builder  *metadata.LogsBuilder
	next     consumer.Logs
	dropping bool
}

func newLogsScraper(config *Config, settings receiver.Settings, next consumer.Logs) *logsScraper {
	return &logsScraper{watch: watch{config: config, TelemetrySettings: settings.TelemetrySettings}, builder: metadata.NewLogsBuilder(settings), next: next}
}

func (s *logsScraper) scrape(context.Context) (plog.Logs, error) {
	events, dropped := s.monitor.TakeEvents()
	if dropped > 0 && !s.dropping {
		s.Logger.Warn("Too many events in one collection interval; the metrics still count them", zap.Int("dropped", dropped))
	}
	s.dropping = dropped > 0
	for _, event := range events {
		s.builder.AppendLogRecord(newRecord(event))
	}
	return s.builder.Emit(metadata.WithLogsResource(s.resource())), nil
}

// flushTimeout and stopTimeout together stay under the 5 s in which the process is to end.
const flushTimeout = 500 * time.Millisecond

// shutdown sends the events since the last scrape, as the controller makes no final one.
// They may hold the XID for which the node is going down.
func (s *logsScraper) shutdown(ctx context.Context) error {
	if s.monitor != nil {
		ctx, cancel := context.WithTimeout(ctx, flushTimeout)
		defer cancel()
		if logs, _ := s.scrape(ctx); logs.LogRecordCount() > 0 {
			if err := s.next.ConsumeLogs(ctx, logs); err != nil {
				s.Logger.Warn("The last events could not be sent", zap.Error(err))
			}
		}
	}
	return s.watch.shutdown(ctx)
}

var severities = map[diagnose.Severity]plog.SeverityNumber{
	diagnose.Info: plog.SeverityNumberInfo, diagnose.Warning: plog.SeverityNumberWarn, diagnose.Critical: plog.SeverityNumberError,
}

func newRecord(e monitor.Event) plog.LogRecord {
	record := plog.NewLogRecord()
	record.SetTimestamp(pcommon.NewTimestampFromTime(e.Time))
	record.SetObservedTimestamp(pcommon.NewTimestampFromTime(time.Now()))
	attributes, severity := record.Attributes(), diagnose.Info
	attributes.PutStr("gpu", strconv.Itoa(e.Device.Index))
	attributes.PutStr("hw.id", e.Device.ID())
	attributes.PutStr("hw.name", e.Device.Name)
	attributes.PutStr("source", string(e.Source))
	if len(e.Owners) == 1 {
		putOwner(attributes, e.Owners[0])
	} else if len(e.Owners) > 1 {
		list := attributes.PutEmptySlice("owners")
		for _, owner := range e.Owners {
			putOwner(list.AppendEmpty().SetEmptyMap(), owner)
		}
	}

	if d := e.Diagnosis; d != nil {
		record.SetEventName("gpuwhy.verdict")
		record.Body().SetStr(fmt.Sprintf("%s is %s. %s", e.Device.Label(), d.Verdict, d.Detail))
		attributes.PutStr("verdict", string(d.Verdict))
		attributes.PutDouble("confidence", d.Confidence)
		if d.Cause != "" {
			attributes.PutStr("cause", string(d.Cause))
		}
		if e.Previous != "" {
			attributes.PutStr("previous_verdict", string(e.Previous))
		}
	} else {
		severity = e.Finding.Severity
		record.SetEventName("gpuwhy.finding")
		record.Body().SetStr(e.Device.Label() + ": " + e.Finding.Detail)
		attributes.PutStr("finding", e.Finding.Name)
	}
	if e.XID != 0 {
		record.SetEventName("gpuwhy.xid")
		attributes.PutStr("xid", strconv.Itoa(e.XID))
	}
	if e.Age > 0 {
		attributes.PutInt("age_s", int64(e.Age.Seconds()))
	}
	if e.Outlier != "" {
		attributes.PutStr("metric", e.Outlier)
	}
	record.SetSeverityNumber(severities[severity])
	record.SetSeverityText(string(severity))

	evidence := attributes.PutEmptyMap("evidence")
	for _, fact := range e.Evidence {
		evidence.PutDouble(fact.Name, fact.Value)
	}
	putAdvice(attributes.PutEmptySlice("advice"), e.Advice)
	makeAttributesValid(attributes)
	makeValid(record.Body())
	return record
}

func putAdvice(list pcommon.Slice, all []diagnose.Advice) {
	for _, advice := range all {
		item := list.AppendEmpty().SetEmptyMap()
		item.PutInt("priority", int64(advice.Priority))
		item.PutStr("title", advice.Title)
		item.PutStr("explanation", advice.Explanation)
		actions := item.PutEmptySlice("actions")
		for _, action := range advice.Actions {
			actions.AppendEmpty().SetStr(action)
		}
	}
}
