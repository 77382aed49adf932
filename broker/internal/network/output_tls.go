package network

import "io"

// sendCopies is send for a stream that must see every byte.
func (o *Output) sendCopies(stream io.Writer) error {
	buffer := borrow(stageSize)
	defer giveBack(buffer)
	staged, sent := stage{stream: stream, buffer: (*buffer)[:stageSize]}, 0
	for i := range o.files {
		file := &o.files[i]
		staged.addBytes(o.Bytes[sent:file.at])
		staged.add(file.records.Len(), file.records.ReadPart)
		sent = file.at
	}
	staged.addBytes(o.Bytes[sent:])
	staged.flush()
	return staged.err
}

// stageSize is a whole number of TLS records, few enough to stay in the cache
// between being read, encrypted and sent.
const stageSize = 15 * 16 << 10

// stage fills a buffer from memory and from files, and writes it when it is full.
type stage struct {
	stream io.Writer
	buffer []byte
	filled int
	err    error
}

// add has read copy size bytes, in as many parts as it takes.
func (s *stage) add(size int, read func(into []byte, skip int) error) {
	for done := 0; done < size && s.err == nil; {
		part := min(size-done, len(s.buffer)-s.filled)
		s.err = read(s.buffer[s.filled:s.filled+part], done)
		done += part
		if s.filled += part; s.filled == len(s.buffer) {
			s.flush()
		}
	}
}

func (s *stage) addBytes(data []byte) {
	s.add(len(data), func(into []byte, skip int) error {
		copy(into, data[skip:])
		return nil
	})
}

func (s *stage) flush() {
	if s.err == nil && s.filled > 0 {
		_, s.err = s.stream.Write(s.buffer[:s.filled])
	}
	s.filled = 0
}
