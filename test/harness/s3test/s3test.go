// Package s3test runs a real S3 server, SeaweedFS, on loopback.
package s3test

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/stretchr/testify/require"

	"klamm/test/harness"
	"klamm/test/internal/proc"
)

// The server's one bucket, and its one user.
const (
	Bucket    = "klamm"
	accessKey = "tester"
	secretKey = "only-for-tests"
	region    = "us-east-1"
)

// Server has Kill, Pause and Resume.
type Server struct {
	*proc.Server
	Client  *minio.Client
	address string
	args    []string
}

// Start starts a server with an empty bucket, which t's end stops.
func Start(t harness.T) *Server {
	t.Helper()
	dir := t.TempDir()
	users := fmt.Sprintf(`{"identities":[{"name":%[1]q,"credentials":[{"accessKey":%[1]q,"secretKey":%q}],"actions":["Admin","Read","Write","List"]}]}`,
		accessKey, secretKey)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "users.json"), []byte(users), 0o600))
	s := &Server{Server: proc.NewServer(t, "SeaweedFS"), address: proc.FreeAddress(t)}
	s.args = []string{
		filepath.Join(harness.Fetch(t, "fetch-seaweedfs"), "bin", "weed"), "-logtostderr", "server", "-dir=" + dir,
		"-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.electionTimeout=1s",
		"-master.volumeSizeLimitMB=4096", "-volume.max=64",
		"-s3", "-s3.config=" + filepath.Join(dir, "users.json"), "-s3.port.iceberg=0", "-s3.port=" + portOf(s.address),
		"-s3.localSocket=" + filepath.Join(dir, "s"), "-filer.localSocket=" + filepath.Join(dir, "f"),
	}
	for flag := range strings.FieldsSeq("master.port master.port.grpc volume.port volume.port.grpc filer.port filer.port.grpc s3.port.grpc") {
		s.args = append(s.args, "-"+flag+"="+portOf(proc.FreeAddress(t)))
	}
	var err error
	s.Client, err = minio.New(s.address, &minio.Options{Creds: credentials.NewStaticV4(accessKey, secretKey, ""), Region: region, MaxRetries: 1})
	require.NoError(t, err)
	t.Cleanup(s.Kill)
	s.Restart(t)
	return s
}

func portOf(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}

// Restart runs a server that is down, and waits until it takes a write.
func (s *Server) Restart(t harness.T) {
	t.Helper()
	s.Server.Start(t, exec.Command(s.args[0], s.args[1:]...))
	s.Await(t, "SeaweedFS to serve", func() error {
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		defer cancel()
		_ = s.Client.MakeBucket(ctx, Bucket, minio.MakeBucketOptions{}) // The write shows whether there is one.
		_, err := s.Client.PutObject(ctx, Bucket, "ready", strings.NewReader("yes"), 3, minio.PutObjectOptions{})
		return err
	})
}

// Settings have brokers keep their objects under a prefix here. With a fixed
// key and region, they contact nothing else.
func (s *Server) Settings(prefix string) map[string]string {
	return map[string]string{
		"remote.log.storage.system.enable":             "true",
		"klamm.remote.storage.url":                     "s3://" + Bucket + "/" + prefix,
		"klamm.remote.storage.s3.endpoint":             "http://" + s.address,
		"klamm.remote.storage.s3.region":               region,
		"klamm.remote.storage.s3.access.key":           accessKey,
		"klamm.remote.storage.s3.secret.key":           secretKey,
		"klamm.remote.storage.s3.instance.credentials": "false",
	}
}

// Keys lists the objects under a prefix.
func (s *Server) Keys(t harness.T, prefix string) (keys []string) {
	t.Helper()
	for object := range s.Client.ListObjectsIter(harness.Context(t), Bucket, minio.ListObjectsOptions{Prefix: prefix, Recursive: true}) {
		require.NoError(t, object.Err)
		keys = append(keys, object.Key)
	}
	return keys
}
