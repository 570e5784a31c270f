// Package live holds the sources that the monitor can run, one to a file. Each joins
// a reader of an outside world to a monitor.Feed, which has the GPUs judged.
package live
