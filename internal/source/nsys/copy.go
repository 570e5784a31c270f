package nsys

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// maxCopyBytes bounds the temporary copy, as a small gzip file can unpack to a thousand times its size.
const maxCopyBytes = 8 << 30

// ReadCopy reads a report that is no plain file, through a temporary copy. The name's suffix tells nsys its form.
func (t Tool) ReadCopy(ctx context.Context, name string, content io.Reader, options Options) (*Report, error) {
	dir, err := os.MkdirTemp("", "gpuwhy-unpacked")
	if err != nil {
		return nil, fmt.Errorf("it is read from a temporary copy: %w; set TMPDIR to a folder that you may write to", err)
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "report"+filepath.Ext(strings.TrimSuffix(name, ".gz")))
	if err := save(path, bufio.NewReader(content), cmp.Or(t.MaxBytes, maxCopyBytes)); err != nil {
		return nil, err
	}
	return t.Read(ctx, path, options)
}

func save(path string, content *bufio.Reader, limit int64) error {
	tooLarge := fmt.Errorf("it is over %d MiB, the most that is copied to a temporary folder; save it unpacked, and name that file", limit>>20)
	if head, _ := content.Peek(HeadBytes); len(head) == HeadBytes && FormOf(head) == Export && statedSize(head) > limit {
		return tooLarge
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	n, err := io.Copy(file, io.LimitReader(content, limit+1))
	switch err = errors.Join(err, file.Close()); {
	case errors.As(err, new(*os.PathError)):
		return fmt.Errorf("it is read from a temporary copy: %w; set TMPDIR to a folder with room for it", err)
	case n > limit:
		return tooLarge
	}
	return err
}
