package nvml

// worker is a goroutine that lives until it is closed. A new one would have to grow
// its stack at every poll: go-nvml puts a whole GPM request on it.
type worker chan func()

func newWorker() worker {
	w := make(worker, 1)
	go func() {
		for work := range w {
			work()
		}
	}()
	return w
}

// spawn drops the work if the worker is that far behind, which only a stuck call can cause.
func (w worker) spawn(work func()) {
	select {
	case w <- work:
	default:
	}
}
