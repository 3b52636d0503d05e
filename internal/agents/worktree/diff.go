package worktree

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// Changes count what differs between two snapshots. A binary file has no lines.
type Changes struct {
	Files   int `json:"files"`
	Added   int `json:"added"`
	Removed int `json:"removed"`
}

// A FileChange is what differs in one file.
type FileChange struct {
	Path string `json:"path"`
	// From is the file's earlier path, if it was renamed.
	From    string `json:"from,omitzero"`
	Added   int    `json:"added"`
	Removed int    `json:"removed"`
	Binary  bool   `json:"binary,omitzero"`
}

// Total adds up the changes of files.
func Total(files []FileChange) Changes {
	total := Changes{Files: len(files)}
	for _, file := range files {
		total.Added += file.Added
		total.Removed += file.Removed
	}
	return total
}

// Compare lists the files that differ between two snapshots, by their paths from the top of the checkout.
func (h History) Compare(ctx context.Context, from, to Snapshot) ([]FileChange, error) {
	if from == to {
		return nil, nil
	}
	records, err := h.git.list(ctx,
		"diff-tree", "-r", "--find-renames", "--numstat", "-z", string(from), string(to), "--")
	if err != nil {
		return nil, err
	}
	return parseNumstat(records)
}

// parseNumstat reads "ADDED\tREMOVED\tPATH". A rename has no path there, and is followed by its two paths.
func parseNumstat(records []string) ([]FileChange, error) {
	var files []FileChange
	for i := 0; i < len(records); i++ {
		fields := strings.SplitN(records[i], "\t", 3)
		if len(fields) != 3 || fields[2] == "" && i+2 >= len(records) {
			return nil, fmt.Errorf("cannot read git's count %.80q", records[i])
		}
		file := FileChange{Path: fields[2], Binary: fields[0] == "-"}
		file.Added, _ = strconv.Atoi(fields[0]) // a binary file has "-"
		file.Removed, _ = strconv.Atoi(fields[1])
		if file.Path == "" {
			file.From = records[i+1]
			file.Path = records[i+2]
			i += 2
		}
		files = append(files, file)
	}
	return files, nil
}

// MaxPatch is the size of the largest patch.
const MaxPatch = 32 << 20

// ErrPatchTooLarge is returned for a patch past [MaxPatch].
var ErrPatchTooLarge = fmt.Errorf("the patch is larger than %d MiB", MaxPatch>>20)

// Patch returns a span as git diff would, for the files in the order of [History.Compare].
// With binary, git apply can make binary files from it too.
func (h History) Patch(ctx context.Context, s Span, binary bool) ([]byte, error) {
	args := []string{"diff-tree", "-r", "--find-renames", "--patch"}
	if binary {
		args = append(args, "--binary")
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	cmd := h.git.command(ctx, append(args, string(s.From), string(s.To), "--")...)
	out, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	patch, err := io.ReadAll(io.LimitReader(out, MaxPatch+1))
	if len(patch) > MaxPatch {
		cancel()
		_ = cmd.Wait() // it was killed
		return nil, ErrPatchTooLarge
	}
	return patch, errors.Join(err, cmd.Wait())
}

// A rawChange is a file in two commits.
type rawChange struct{ before, after indexEntry }

// rawChanges lists what differs between two commits, by path, with a rename as two changes.
func (r runner) rawChanges(ctx context.Context, from, to string) (map[string]rawChange, error) {
	records, err := r.list(ctx, "diff-tree", "-r", "--raw", "-z", from, to, "--")
	changes := map[string]rawChange{}
	for i := 0; i+1 < len(records); i += 2 {
		fields := strings.Fields(strings.TrimPrefix(records[i], ":"))
		if len(fields) != 5 {
			return nil, fmt.Errorf("cannot read git's change %.80q", records[i])
		}
		changes[records[i+1]] = rawChange{indexEntry{fields[0], fields[2]}, indexEntry{fields[1], fields[3]}}
	}
	return changes, err
}
