// Package deploy tests the files in deploy/ against the programs that read them.
package deploy
