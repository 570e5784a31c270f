package kineto

import (
	"bytes"
	"errors"
	"fmt"
	"io"
)

const (
	firstWindowBytes = 256 << 10
	// maxValueBytes bounds one event, and so every string. The shapes of an optimizer's step take some 100 KB.
	maxValueBytes = 16 << 20
)

// window holds the part of the file that is being read, so that a broken event can be looked at again.
type window struct {
	source io.Reader
	limit  int64
	buffer []byte
	start  int // of the unread bytes

	droppedBytes, droppedLines int64 // before the buffer
	ended                      bool
	// err is why the file ended early, if that was not the file's own end.
	err error
}

func (w *window) unread() []byte { return w.buffer[w.start:] }

func (w *window) advance(n int) { w.start += n }

func (w *window) offset() int64 { return w.droppedBytes + int64(w.start) }

// place names the position n bytes into the unread ones.
func (w *window) place(n int) string {
	line := w.droppedLines + int64(bytes.Count(w.buffer[:w.start+n], []byte{'\n'})) + 1
	return fmt.Sprintf("line %d (byte %d)", line, w.offset()+int64(n))
}

// more reads on, which moves the unread bytes. It is false, and moves nothing, at the end or with maxValueBytes unread.
func (w *window) more() bool {
	unread := w.unread()
	if w.ended || len(unread) >= maxValueBytes {
		return false
	}
	w.droppedBytes += int64(w.start)
	w.droppedLines += int64(bytes.Count(w.buffer[:w.start], []byte{'\n'}))
	if size := min(max(firstWindowBytes, 2*len(unread)), maxValueBytes); size > cap(w.buffer) {
		w.buffer = make([]byte, size)
	}
	w.buffer, w.start = append(w.buffer[:0], unread...), 0
	n, err := io.ReadFull(w.source, w.buffer[len(unread):cap(w.buffer)])
	w.buffer = w.buffer[:len(unread)+n]
	if w.droppedBytes+int64(len(w.buffer)) > w.limit {
		err = fmt.Errorf("it is over %d GiB unpacked, the most that gpuwhy reads; %s", w.limit>>30, howToShorten)
	}
	w.ended = err != nil
	if !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		w.err = err
	}
	return true
}

// next passes over blanks and commas, and returns the byte after them without taking it.
func (w *window) next() (c byte, ok bool) {
	for {
		for i, c := range w.unread() {
			if c != ' ' && c != '\n' && c != ',' && c != '\t' && c != '\r' {
				w.advance(i)
				return c, true
			}
		}
		w.advance(len(w.unread()))
		if !w.more() {
			return 0, false
		}
	}
}

// seek goes to the first of some short texts. It gives up at the end, or past an offset.
func (w *window) seek(until int64, texts ...string) bool {
	// A stretch at a time, so that a text which is absent is not sought far past one that is near.
	const stretch, overlap = 4096, 64
	for w.offset() <= until {
		if len(w.unread()) < stretch {
			w.more()
		}
		ahead, found := w.unread()[:min(stretch, len(w.unread()))], -1
		for _, text := range texts {
			if i := bytes.Index(ahead, []byte(text)); i >= 0 {
				ahead, found = ahead[:i], i
			}
		}
		if found >= 0 {
			w.advance(found)
			return true
		}
		if len(ahead) < stretch {
			break
		}
		w.advance(stretch - overlap)
	}
	return false
}
