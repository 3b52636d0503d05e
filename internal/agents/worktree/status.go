package worktree

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const (
	modeAbsent    = "000000"
	modeSubmodule = "160000"
)

// A status is how a checkout differs from its HEAD.
type status struct {
	head    string // empty before the first commit
	branch  string
	entries []statusEntry
}

type statusEntry struct {
	path string
	// mode is the file's mode on the disk. It is empty for an untracked file.
	mode string
	// staged is set if the index has a version that is neither HEAD's nor the disk's.
	staged indexEntry
	// conflict is set for a file that a merge left to be resolved.
	conflict *conflict
}

// A conflict has the IDs of a file's two sides. That of a side which deleted it is empty.
type conflict struct{ ours, theirs string }

// status reads every folder, so it is the one to ask before anything is overwritten or deleted.
func (r runner) status(ctx context.Context) (status, error) {
	return r.readStatus(ctx, "-c", "core.untrackedCache=false", "status", "--untracked-files=all")
}

// readStatus does not run git inside submodules, whose settings the agent may have written.
func (r runner) readStatus(ctx context.Context, command ...string) (status, error) {
	records, err := r.list(ctx, append(command,
		"--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames", "--ignore-submodules=dirty")...)
	if err != nil {
		return status{}, err
	}
	return parseStatus(records)
}

// maxNewFolders is how many fit on any system's command line.
const maxNewFolders = 50

// cachedStatus is like status, but lets git's untracked cache skip the folders that have not changed, which saves a
// third of the time. The cache serves one form of the list only. So this asks for the usual form, as
// the agent's own git does, and then for the files of the new folders.
func (r runner) cachedStatus(ctx context.Context, options ...string) (status, error) {
	s, err := r.readStatus(ctx, append(options, "status", "--untracked-files=normal")...)
	var files []statusEntry
	var folders []string
	for _, entry := range s.entries {
		if !strings.HasSuffix(entry.path, "/") {
			files = append(files, entry)
		}
		// git does not list a new folder that has taken a file's place.
		if info, err := os.Lstat(filepath.Join(r.dir, entry.path)); err == nil && info.IsDir() {
			folders = append(folders, ":(literal)"+entry.path)
		}
	}
	if err != nil || folders == nil {
		return s, err
	}
	if len(folders) > maxNewFolders {
		return r.status(ctx)
	}
	listUntracked := []string{"ls-files", "-z", "--others", "--exclude-standard", "--"}
	inside, err := r.list(ctx, append(listUntracked, folders...)...)
	for _, name := range inside {
		files = append(files, statusEntry{path: name})
	}
	s.entries = files
	return s, err
}

// parseStatus reads the records that git-status(1) describes under "Porcelain Format Version 2".
func parseStatus(records []string) (status, error) {
	var s status
	for _, record := range records {
		kind, rest, _ := strings.Cut(record, " ")
		changed := strings.SplitN(rest, " ", 8)
		unmerged := strings.SplitN(rest, " ", 10)
		switch {
		case kind == "#":
			name, value, _ := strings.Cut(rest, " ")
			if name == "branch.oid" && value != "(initial)" {
				s.head = value
			} else if name == "branch.head" {
				s.branch = value
			}
		case kind == "?":
			s.entries = append(s.entries, statusEntry{path: rest})
		case kind == "1" && len(changed) == 8:
			entry := statusEntry{path: changed[7], mode: changed[4]}
			if !strings.Contains(changed[0], ".") {
				entry.staged = indexEntry{mode: changed[3], id: changed[6]}
			}
			s.entries = append(s.entries, entry)
		case kind == "u" && len(unmerged) == 10:
			sides := conflict{ours: present(unmerged[7]), theirs: present(unmerged[8])}
			s.entries = append(s.entries, statusEntry{path: unmerged[9], mode: unmerged[5], conflict: &sides})
		default:
			return s, fmt.Errorf("cannot read git's status %.80q", record)
		}
	}
	return s, nil
}

// present returns nothing for the ID of zeros that stands for no object.
func present(id string) string {
	if strings.Trim(id, "0") == "" {
		return ""
	}
	return id
}

type indexEntry struct{ mode, id string }

// index returns the index's entries by path.
func (r runner) index(ctx context.Context) (map[string]indexEntry, error) {
	records, err := r.list(ctx, "ls-files", "--stage", "-z")
	entries := make(map[string]indexEntry, len(records))
	for _, record := range records {
		about, path, _ := strings.Cut(record, "\t")
		mode, about, _ := strings.Cut(about, " ")
		id, _, _ := strings.Cut(about, " ")
		entries[path] = indexEntry{mode, id}
	}
	return entries, err
}
