package network

import (
	"io"
	"slices"
	"sync"
	"syscall"

	"klamm/internal/rawconn"
	"klamm/logstore"
)

const (
	// Below copyBelow bytes, reading records into the reply is cheaper than the
	// extra system calls and packets of sendfile.
	copyBelow = 32 << 10
	// maxGathered bounds the bytes that wait in memory for one write.
	maxGathered = 512 << 10
)

var outputBuffers = sync.Pool{New: func() any { return new([]byte) }}

// Output gathers replies so that several leave in one system call. A reply is
// bytes, with ranges of log files between them that go from the page cache to
// the socket without passing through this process.
type Output struct {
	// Bytes is what has been encoded so far. Replies append to it.
	Bytes []byte

	pooled    *[]byte // Where Bytes came from; nil while nothing is gathered.
	files     []filePart
	fileBytes int
	prelude   rawconn.Sender
}

type filePart struct {
	at      int // It goes before Bytes[at].
	records logstore.Range
}

// Mark is a place in an Output.
type Mark struct{ bytes, files, fileBytes int }

// Mark returns the place where the next reply will begin.
func (o *Output) Mark() Mark { return Mark{len(o.Bytes), len(o.files), o.fileBytes} }

// Since returns the bytes in memory from a mark on, and the size of all that
// was gathered from there, in memory and in files.
func (o *Output) Since(mark Mark) (inMemory []byte, size int) {
	return o.Bytes[mark.bytes:], len(o.Bytes) - mark.bytes + o.fileBytes - mark.fileBytes
}

// DropSince takes back a reply that could not be completed.
func (o *Output) DropSince(mark Mark) {
	dropped := o.files[mark.files:]
	for i := range dropped {
		dropped[i].records.Release()
	}
	clear(dropped)
	o.Bytes, o.files, o.fileBytes = o.Bytes[:mark.bytes], o.files[:mark.files], mark.fileBytes
}

// AppendRecords adds a range of a log, and takes over the duty to release it.
func (o *Output) AppendRecords(records logstore.Range) error {
	size := records.Len()
	if size >= copyBelow || (size > 0 && len(o.Bytes) >= maxGathered) {
		o.files = append(o.files, filePart{at: len(o.Bytes), records: records})
		o.fileBytes += size
		return nil
	}
	defer records.Release()
	if size == 0 {
		return nil
	}
	at := len(o.Bytes)
	o.Bytes = slices.Grow(o.Bytes, size)[:at+size]
	return records.ReadInto(o.Bytes[at:])
}

// prepare takes a pooled buffer for the replies to come.
func (o *Output) prepare() {
	if o.pooled == nil {
		o.pooled = outputBuffers.Get().(*[]byte)
		o.Bytes = (*o.pooled)[:0]
	}
}

// send writes all that was gathered to a socket, given in both its forms.
// Over TLS there is no raw one.
func (o *Output) send(stream io.Writer, socket syscall.RawConn) error {
	defer o.discard()
	if socket == nil && len(o.files) > 0 {
		return o.sendCopies(stream)
	}
	sent := 0
	for _, file := range o.files {
		// The kernel is told that more follows, so a header shares its packet with the records.
		if err := o.prelude.Send(socket, o.Bytes[sent:file.at], moreFollows); err != nil {
			return err
		}
		if err := file.records.SendTo(socket); err != nil {
			return err
		}
		sent = file.at
	}
	if sent == len(o.Bytes) {
		return nil
	}
	_, err := stream.Write(o.Bytes[sent:])
	return err
}

// Take returns a copy of all that was gathered, for a transport that is not a
// socket, and empties the output.
func (o *Output) Take() ([]byte, error) {
	defer o.discard()
	all := make([]byte, 0, len(o.Bytes)+o.fileBytes)
	taken := 0
	for _, file := range o.files {
		all = append(all, o.Bytes[taken:file.at]...)
		all = all[:len(all)+file.records.Len()]
		if err := file.records.ReadInto(all[len(all)-file.records.Len():]); err != nil {
			return nil, err
		}
		taken = file.at
	}
	return append(all, o.Bytes[taken:]...), nil
}

func (o *Output) discard() {
	o.DropSince(Mark{})
	if o.pooled != nil && cap(o.Bytes) <= 2*maxGathered {
		*o.pooled = o.Bytes
		outputBuffers.Put(o.pooled)
	}
	o.Bytes, o.pooled = nil, nil
}
