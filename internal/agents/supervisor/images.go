package supervisor

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/finis/finis/internal/agents/agent"
)

// MaxImages is how many may go with one prompt.
const MaxImages = 20

// ReadImages returns the files, which must be images on this host, as [Prompt.Images] takes them.
func ReadImages(files []string) ([][]byte, error) {
	if len(files) > MaxImages {
		return nil, errTooManyImages
	}
	var images [][]byte
	for _, file := range files {
		image, err := readImage(file)
		if err != nil {
			return nil, fmt.Errorf("%w: %.200q: %w", ErrInvalid, file, err)
		}
		images = append(images, image)
	}
	return images, nil
}

var errTooManyImages = fmt.Errorf("%w: a prompt may have up to %d images", ErrInvalid, MaxImages)

func readImage(file string) ([]byte, error) {
	// A pipe or a device could keep the read waiting for ever.
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() || !filepath.IsAbs(file) {
		return nil, errors.New("it is not the absolute path of a file")
	}
	f, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	image, err := io.ReadAll(io.LimitReader(f, agent.MaxImage+1))
	if err != nil {
		return nil, err
	}
	_, err = agent.ImageType(image)
	return image, err
}

func checkImages(images [][]byte) error {
	if len(images) > MaxImages {
		return errTooManyImages
	}
	for _, image := range images {
		if _, err := agent.ImageType(image); err != nil {
			return fmt.Errorf("%w: %w", ErrInvalid, err)
		}
	}
	return nil
}

func (a *actor) imageDir() string { return filepath.Join(a.s.stateDir(a.id), "images") }

// keepImages copies a prompt's images into the agent's own folder, since its turn
// may begin much later. It returns their names there.
func (a *actor) keepImages(images [][]byte) (names []string, err error) {
	if len(images) == 0 {
		return nil, nil
	}
	if info := a.s.info(a.rec.Kind); !info.Images {
		return nil, refuse("%s takes no images", info.Name).err
	}
	if err := os.MkdirAll(a.imageDir(), 0o700); err != nil {
		return nil, err
	}
	for _, image := range images {
		mediaType, _ := agent.ImageType(image) // it has been checked
		name := newID("") + "." + strings.TrimPrefix(mediaType, "image/")
		if err := os.WriteFile(filepath.Join(a.imageDir(), name), image, 0o600); err != nil {
			return nil, fmt.Errorf("finis cannot keep the image: %w", err)
		}
		names = append(names, name)
	}
	return names, nil
}

func (a *actor) imageFiles(t *turnRecord) (files []string) {
	for _, name := range t.Images {
		files = append(files, filepath.Join(a.imageDir(), name))
	}
	return files
}
