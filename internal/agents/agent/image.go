package agent

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
)

// MaxImage is the most bytes in one image. No provider takes more.
const MaxImage = 20 << 20

var imageTypes = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}

// An Image is a picture in the form that the agents' protocols have.
type Image struct {
	MediaType string
	Base64    string
}

// DataURL returns the image as a URL.
func (i Image) DataURL() string { return "data:" + i.MediaType + ";base64," + i.Base64 }

// ImageType returns the media type of an image, or why agents cannot take it.
func ImageType(data []byte) (string, error) {
	if len(data) > MaxImage {
		return "", fmt.Errorf("an image may be up to %d MiB", MaxImage>>20)
	}
	mediaType := http.DetectContentType(data)
	if !slices.Contains(imageTypes, mediaType) {
		return "", errors.New("an image must be a PNG, JPEG, GIF or WebP file")
	}
	return mediaType, nil
}

// ReadImages reads the files of [Turn.Images].
func (t *Turn) ReadImages() ([]Image, error) {
	var images []Image
	for _, file := range t.Images {
		data, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		mediaType, err := ImageType(data)
		if err != nil {
			return nil, err
		}
		images = append(images, Image{mediaType, base64.StdEncoding.EncodeToString(data)})
	}
	return images, nil
}
