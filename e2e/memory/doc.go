// Package memory tests that the daemon survives the largest bodies and answers under a hard limit on its memory.
package memory
