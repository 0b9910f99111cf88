package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

const filesPerDirectory = 1000

// createFiles times the least that seeding can do: one thread, and one open and one close for each file.
func createFiles(ctx context.Context, root string, files int) (time.Duration, error) {
	if err := os.RemoveAll(root); err != nil {
		return 0, err
	}
	started := time.Now()
	for first := 0; first < files; first += filesPerDirectory {
		err := fill(filepath.Join(root, strconv.Itoa(first)), min(filesPerDirectory, files-first))
		if err := errors.Join(err, ctx.Err()); err != nil {
			return 0, fmt.Errorf("create files in %s: %w", root, err)
		}
	}
	return time.Since(started), nil
}

func fill(path string, files int) error {
	if err := os.MkdirAll(path, 0o755); err != nil {
		return err
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	for i := range files {
		file, err := unix.Openat(int(dir.Fd()), strconv.Itoa(i), unix.O_CREAT|unix.O_WRONLY, 0o644)
		if err != nil {
			return err
		}
		if err := unix.Close(file); err != nil {
			return err
		}
	}
	return nil
}
