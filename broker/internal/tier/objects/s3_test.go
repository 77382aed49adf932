package objects

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/stretchr/testify/require"

	"klamm/config"
)

// A real server cannot be made to throttle, so this one answers with the error
// that the key names.
func TestOnlyALostObjectCountsAsMissing(t *testing.T) {
	statuses := map[string]int{"SlowDown": 503, "AccessDenied": 403, "NoSuchBucket": 404, "NoSuchKey": 404, "InvalidRange": 416}
	requests := make(chan *http.Request, 2*len(statuses))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests <- r
		code := path.Base(r.URL.Path)
		w.WriteHeader(statuses[code])
		_, _ = io.WriteString(w, "<Error><Code>"+code+"</Code></Error>")
	}))
	defer server.Close()
	store, err := openS3(&url.URL{Host: "bucket", Path: "/a/b/"}, config.S3{
		Endpoint: &url.URL{Scheme: "http", Host: server.Listener.Addr().String()}, Region: "here", AccessKey: "id", SecretKey: "secret",
	})
	require.NoError(t, err)

	for code := range statuses {
		require.Error(t, store.Put(t.Context(), code, strings.NewReader("abc"), 3, 0x364b3fb7))
		put := <-requests
		require.Equal(t, "/bucket/a/b/"+code, put.URL.Path)
		require.Equal(t, "Nks/tw==", put.Header.Get("X-Amz-Checksum-Crc32c"))

		err := store.Read(t.Context(), code, 5, make([]byte, 10))
		require.Equal(t, "bytes=5-14", (<-requests).Header.Get("Range"))
		if code == "NoSuchKey" || code == "InvalidRange" {
			require.ErrorIs(t, err, ErrMissing)
		} else {
			require.Error(t, err)
			require.NotErrorIs(t, err, ErrMissing, code)
		}
	}
}

func TestTheMachinesRoleComesLastAndCanBeLeftOut(t *testing.T) {
	local := []credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}}
	require.Equal(t, local, credentialSources(config.S3{}))
	require.Equal(t, append(local, &credentials.IAM{}), credentialSources(config.S3{InstanceCredentials: true}))
	require.Len(t, credentialSources(config.S3{AccessKey: "id", InstanceCredentials: true}), 1)
}
