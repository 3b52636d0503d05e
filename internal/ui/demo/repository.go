package demo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

const (
	projectFolder = "shop"
	projectFile   = "shipping.go"

	sourceBefore = `package shop

// Shipping returns the cost of a parcel, in cents.
func Shipping(total int) int {
	return 490
}
`
	sourceAfter = `package shop

// freeFrom is the order total, in cents, from which shipping is free.
const freeFrom = 5000

// Shipping returns the cost of a parcel, in cents.
func Shipping(total int) int {
	if total >= freeFrom {
		return 0
	}
	return 490
}
`
)

// createProject makes a repository with one commit, for an agent to change. The user's git settings stay out of it.
func createProject(ctx context.Context, dir string) error {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, projectFile), []byte(sourceBefore), 0o600); err != nil {
		return err
	}
	for _, args := range [][]string{
		{"init", "--initial-branch=main"},
		{"config", "user.name", "finis demo"},
		{"config", "user.email", "demo@example.com"},
		{"config", "commit.gpgSign", "false"},
		{"config", "core.autocrlf", "false"},
		{"add", projectFile},
		{"commit", "--message=Charge for shipping"},
	} {
		git := exec.CommandContext(ctx, "git", args...)
		git.Dir = dir
		git.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull}
		if err := git.Run(); err != nil {
			return fmt.Errorf("git %s: %w", args[0], err)
		}
	}
	return nil
}

// editProject changes the demo's own file and no other, whichever folder the agent was started in.
func editProject(dir string) error {
	file := filepath.Join(dir, projectFile)
	if text, err := os.ReadFile(file); err != nil || string(text) != sourceBefore {
		return errors.New("this folder does not have the demo's project")
	}
	return os.WriteFile(file, []byte(sourceAfter), 0o600)
}
