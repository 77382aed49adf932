package security

import (
	"fmt"
	"io"
	"os"
)

// maxFileSize leaves room for a trust store with every public authority.
const maxFileSize = 16 << 20

// ReadFile reads a store, a keytab or a login file of at most 16 MiB.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("%s is larger than %d MiB", path, maxFileSize>>20)
	}
	return data, err
}
