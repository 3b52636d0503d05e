// Package manual types the manual's shell examples into bash, with the real finis and
// the real agents. Each page has a network of its own, so the default port is free.
package manual
