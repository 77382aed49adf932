package tier

import (
	"encoding/json"
	"hash/crc32"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"klamm/internal/logfile"
	"klamm/internal/record/recordtest"
	"klamm/kafka"
	"klamm/zkstore"
)

// FuzzTierObjects reads bytes as a manifest and as a segment's index. Each is
// given its right checksum, as if a faulty broker had uploaded it.
func FuzzTierObjects(f *testing.F) {
	batch := recordtest.Batch{Records: []recordtest.Record{{Time: 1, Value: "v"}}}.Bytes()
	log := objectOf("log", batch)
	page, err := json.Marshal(manifest{Segments: make([]segment, pageSize)})
	require.NoError(f, err)
	for _, seed := range []any{
		manifest{Segments: []segment{{End: 1, Log: log}, {Base: 1, End: 2, Log: log}}},
		manifest{Pages: []object{objectOf("page", page)}, Segments: []segment{{End: 2}}},
		index{Blocks: []block{{End: 1, Size: log.Size, CRC: log.CRC}}, Aborts: logfile.EncodeAborts([]logfile.Abort{{Marker: 1}})},
	} {
		encoded, err := json.Marshal(seed)
		require.NoError(f, err)
		f.Add(encoded)
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		store := folder{bucket: &bucket{store: memory{content: map[string][]byte{"input": content, "page": page, "log": batch}}}}
		store.down.rate = func() int64 { return math.MaxInt64 }
		pointer := zkstore.TierPointer{End: 2, Manifest: objectOf("input", content)}
		if c, err := loadCatalog(t.Context(), store, pointer, new(catalog)); err != nil {
			require.ErrorIs(t, err, kafka.CorruptMessage)
		} else {
			for offset := range pointer.End {
				holder := c.from(offset)[0]
				require.True(t, holder.Base <= offset && offset < holder.End, "offset %d is looked for in %+v", offset, holder)
			}
			next, err := c.extend(t.Context(), store, "next", 1, segment{Base: 2, End: 3})
			require.NoError(t, err)
			require.True(t, next.covers(1, 3))
		}

		s := &segment{End: 1, Log: log, Index: pointer.Manifest}
		x, err := store.getIndex(t.Context(), s)
		if err != nil {
			require.ErrorIs(t, err, kafka.CorruptMessage)
			return
		}
		abortedWithin(logfile.DecodeAborts(x.Aborts), 0, 1)
		for _, b := range x.from(0) {
			if got, err := store.getBlock(t.Context(), s, b, nil); err == nil {
				require.Equal(t, batch[b.Position:][:b.Size], got)
			}
		}
	})
}

func objectOf(name string, content []byte) object {
	return object{Name: name, Size: int64(len(content)), CRC: crc32.Checksum(content, castagnoli)}
}
