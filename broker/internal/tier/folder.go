package tier

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"klamm/broker/internal/tier/objects"
	"klamm/kafka"
	"klamm/zkstore"
)

// layoutVersion is the first element of every key. docs/tiering.md describes the layout.
const layoutVersion = "v1"

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// object is a name in a folder, and what it must contain.
type object = zkstore.TierObject

// bucket is the object store, with the broker's limits on its use.
type bucket struct {
	store    objects.Store
	cluster  string
	up, down meter
}

// folder is some objects with one prefix. Its methods wait for the store, so
// only jobs call them.
type folder struct {
	*bucket
	path string
}

func (b *bucket) topicFolder(id kafka.TopicID) folder {
	return folder{b, fmt.Sprintf("%s/%s/%s/", layoutVersion, b.cluster, id)}
}

func (b *bucket) folderOf(key zkstore.TierKey, pointer zkstore.TierPointer) folder {
	return folder{b, fmt.Sprintf("%s%d/%s/", b.topicFolder(key.TopicID).path, key.Partition, pointer.Folder)}
}

// stem starts the names of one upload's objects. No other upload has the same.
func stem(base kafka.Offset, writer kafka.LeaderEpoch, unique string) string {
	return fmt.Sprintf("%020d-%d-%s", base, writer, unique)
}

// writerOf returns the leader epoch in which an object was uploaded.
func writerOf(name string) (kafka.LeaderEpoch, bool) {
	parts := strings.Split(name, "-")
	if len(parts) != 3 {
		return kafka.NoLeaderEpoch, false
	}
	epoch, err := strconv.ParseInt(parts[1], 10, 32)
	return kafka.LeaderEpoch(epoch), err == nil
}

// blame names the object in an error, and gives it the code that a reader should see.
func (f folder) blame(name string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, objects.ErrMissing), errors.Is(err, errCorrupt):
		return kafka.Errorf(kafka.CorruptMessage, "object %s%s: %w", f.path, name, err)
	}
	return kafka.Errorf(kafka.StorageError, "object %s%s: %w", f.path, name, err)
}

var errCorrupt = errors.New("it is not what was uploaded")

// put uploads an object, and confirms that the store serves it up to its last byte.
func (f folder) put(ctx context.Context, o object, content io.Reader) error {
	err := f.store.Put(ctx, f.path+o.Name, content, o.Size, o.CRC)
	if err == nil && o.Size > 0 {
		err = f.store.Read(ctx, f.path+o.Name, o.Size-1, make([]byte, 1))
	}
	return f.blame(o.Name, err)
}

// get downloads and checks the bytes from a position on, of which o gives the
// size and CRC. It uses the buffer if that is large enough.
func (f folder) get(ctx context.Context, o object, position int64, buffer []byte) ([]byte, error) {
	if o.Size <= 0 || o.Size > math.MaxInt32 {
		return nil, f.blame(o.Name, errCorrupt)
	}
	content := slices.Grow(buffer[:0], int(o.Size))[:o.Size]
	err := f.store.Read(ctx, f.path+o.Name, position, content)
	if err == nil && crc32.Checksum(content, castagnoli) != o.CRC {
		err = errCorrupt
	}
	return content, f.blame(o.Name, err)
}

// beside runs an upload, which succeeds only if the store has a manifest both
// before and after. One that lacks it is not the store that the other brokers
// read: it may be the bare directory under a mount.
func (f folder) beside(ctx context.Context, manifest object, upload func() error) error {
	if manifest == (object{}) {
		return upload()
	}
	content, err := f.get(ctx, manifest, 0, nil)
	if err == nil {
		err = upload()
	}
	if err == nil {
		_, err = f.get(ctx, manifest, 0, content)
	}
	return err
}

func putJSON[Shape any](ctx context.Context, f folder, name string, shape Shape) (object, error) {
	content, err := json.Marshal(shape)
	if err != nil {
		return object{}, err
	}
	o := object{Name: name, Size: int64(len(content)), CRC: crc32.Checksum(content, castagnoli)}
	return o, f.put(ctx, o, bytes.NewReader(content))
}

func getJSON[Shape any](ctx context.Context, f folder, o object) (shape Shape, err error) {
	content, err := f.get(ctx, o, 0, nil)
	if err == nil && json.Unmarshal(content, &shape) != nil {
		err = f.blame(o.Name, errCorrupt)
	}
	return shape, err
}

func (f folder) delete(ctx context.Context, names []string) error {
	for _, name := range names {
		if err := f.store.Delete(ctx, f.path+name); err != nil {
			return f.blame(name, err)
		}
	}
	return nil
}

// sweep deletes the objects whose names are unwanted.
func (f folder) sweep(ctx context.Context, unwanted func(name string) bool) error {
	var doomed []string
	for key, err := range f.store.List(ctx, f.path) {
		if err != nil {
			return f.blame("", err)
		}
		if name, inside := strings.CutPrefix(key, f.path); inside && unwanted(name) {
			doomed = append(doomed, name)
		}
	}
	return f.delete(ctx, doomed)
}
