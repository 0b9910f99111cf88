package scale

import (
	"bufio"
	"fmt"
	"io"
	"strconv"

	"github.com/podproof/podproof/framework/cluster"
)

const treeWide = "wide"

// tree is a shape: how many files lie under one directory of each level, from the top.
// A file's path depends on its number alone, so a larger tree is a smaller one and more.
type tree []int

var trees = map[string]tree{
	"flat":   {},
	treeWide: {1000},
	"deep":   {1_000_000, 100_000, 10_000, 1000, 100, 10},
}

func (t tree) directories(files int) int {
	count := 0
	for _, span := range t {
		count += (files + span - 1) / span
	}
	return count
}

// entries is what a walk visits: the tree, the root and the witness.
func (t tree) entries(files int) int { return files + t.directories(files) + 2 }

func (t tree) appendDirectory(path []byte, file int) []byte {
	for _, span := range t {
		path = append(strconv.AppendInt(append(path, 'd'), int64(file/span), 10), '/')
	}
	return path
}

// writeDirectories writes, one a line, the innermost directories that files from..to-1 are the first to need.
func (t tree) writeDirectories(w io.Writer, from, to int) error {
	if len(t) == 0 {
		return nil
	}
	span := t[len(t)-1]
	return writeLines(w, (from+span-1)/span*span, to, span, t.appendDirectory)
}

// writeFiles writes the paths of files from..to-1, one a line.
func (t tree) writeFiles(w io.Writer, from, to int) error {
	return writeLines(w, from, to, 1, func(path []byte, file int) []byte {
		return strconv.AppendInt(append(t.appendDirectory(path, file), 'f'), int64(file), 10)
	})
}

func writeLines(w io.Writer, from, to, step int, appendLine func([]byte, int) []byte) error {
	buffered := bufio.NewWriterSize(w, 32<<10)
	var line []byte
	for i := from; i < to; i += step {
		line = append(appendLine(line[:0], i), '\n')
		if _, err := buffered.Write(line); err != nil {
			return err
		}
	}
	return buffered.Flush()
}

// room is what a file system had free before the ladder began.
type room struct {
	blockBytes, freeBlocks, inodes, freeInodes int64
}

const (
	// directoryEntryBytes is generous for a short name and its share of an index.
	directoryEntryBytes = 64
	// A ladder leaves a tenth of what is free, since the node may live on the same disk.
	usablePercent = 90
	mebibyte      = 1 << 20
)

func (t tree) bytes(files int, fileBytes, blockBytes int64) int64 {
	blocks := (fileBytes + blockBytes - 1) / blockBytes
	return int64(files)*(blocks*blockBytes+directoryEntryBytes) + int64(t.directories(files))*blockBytes
}

// holds returns a cluster.UnavailableError if the tree would not fit.
func (r room) holds(t tree, files int, fileBytes int64) error {
	// A file system that makes inodes on demand reports none.
	if need := int64(t.entries(files)); r.inodes > 0 && need > r.freeInodes/100*usablePercent {
		return cluster.UnavailableError(fmt.Sprintf(
			"%s files need %s inodes, and a ladder takes at most %d%% of the %s that are free; free some or lower --files",
			grouped(files), grouped(need), usablePercent, grouped(r.freeInodes)))
	}
	if need, free := t.bytes(files, fileBytes, r.blockBytes), r.freeBlocks*r.blockBytes; need > free/100*usablePercent {
		return cluster.UnavailableError(fmt.Sprintf(
			"%s files need %s MiB, and a ladder takes at most %d%% of the %s MiB that are free; free some, or lower --files or --ladder-file-size",
			grouped(files), grouped(need/mebibyte), usablePercent, grouped(free/mebibyte)))
	}
	return nil
}
