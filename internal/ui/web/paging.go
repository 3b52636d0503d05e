package web

import (
	"strconv"

	"github.com/finis/finis/internal/control"
)

// paged fetches the page of a list that the query asks for. The list may have
// shrunk under the viewer, so a page beyond its end gives the one before, or else the first.
func paged[T any](r *request, size int, fetch func(control.Part) (control.Page[T], error)) (control.Page[T], error) {
	asked := int(r.number("page"))
	for _, n := range []int{asked, asked - 1} {
		if n <= 0 {
			break
		}
		found, err := fetch(control.Part{Skip: n * size, Limit: size})
		if err != nil || len(found.Items) > 0 {
			r.query.Set("page", strconv.Itoa(n))
			return found, err
		}
	}
	r.query.Del("page")
	return fetch(control.Part{Limit: size})
}

// pageOf is [paged] for a list that is at hand.
func pageOf[T any](r *request, size int, all []T) control.Page[T] {
	found, _ := paged(r, size, func(part control.Part) (control.Page[T], error) {
		rest := all[min(part.Skip, len(all)):]
		return control.Page[T]{Items: rest[:min(size, len(rest))], More: len(rest) > size}, nil
	})
	return found
}
