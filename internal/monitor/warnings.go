package monitor

import "go.uber.org/zap"

// warnings logs a lasting trouble once.
type warnings struct {
	Logger *zap.Logger
	causes map[string]string // the last one logged on each subject
}

func newWarnings(logger *zap.Logger) warnings { return warnings{logger, map[string]string{}} }

// Warn logs an error unless it was the subject's last. With no error, it reports whether a trouble has just ended.
func (w warnings) Warn(subject, message string, err error) (ended bool) {
	before, troubled := w.causes[subject]
	if err == nil {
		w.Forget(subject)
		return troubled
	}
	if before != err.Error() {
		w.causes[subject] = err.Error()
		w.Logger.Warn(message, zap.String("cause", err.Error()))
	}
	return false
}

// Forget drops a subject that is gone.
func (w warnings) Forget(subject string) { delete(w.causes, subject) }
