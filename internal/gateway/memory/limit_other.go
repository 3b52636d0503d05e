//go:build !unix

package memory

import "errors"

func dataLimit() (uint64, error) { return 0, errors.ErrUnsupported }
