//go:build unix

package transcript

import "golang.org/x/sys/unix"

func diskSpace(dir string) (free, total int64, err error) {
	var stat unix.Statfs_t
	err = unix.Statfs(dir, &stat)
	block := uint64(stat.Bsize)
	return int64(stat.Bavail * block), int64(stat.Blocks * block), err
}
