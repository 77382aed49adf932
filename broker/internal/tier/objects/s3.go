package objects

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"io"
	"iter"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"klamm/config"
)

// stallTimeout ends a request on whose connection nothing has moved for so long.
const stallTimeout = time.Minute

type s3 struct {
	client         minio.Core
	bucket, prefix string
}

func openS3(store *url.URL, settings config.S3) (Store, error) {
	secure := settings.Endpoint.Scheme == "https"
	transport, err := minio.DefaultTransport(secure)
	if err != nil {
		return nil, err
	}
	dial := transport.DialContext
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		return impatientConn{conn}, err
	}
	transport.IdleConnTimeout = stallTimeout / 2
	client, err := minio.NewCore(settings.Endpoint.Host, &minio.Options{
		Creds: credentials.NewChainCredentials(credentialSources(settings)), Secure: secure, Region: settings.Region, Transport: transport,
		MaxRetries: 1, // One attempt. The caller backs off, and counts the failure.
	})
	if err != nil {
		return nil, fmt.Errorf("klamm.remote.storage.s3.endpoint: %w", err)
	}
	return &s3{client: *client, bucket: store.Host, prefix: strings.TrimPrefix(strings.Trim(store.Path, "/")+"/", "/")}, nil
}

func credentialSources(settings config.S3) []credentials.Provider {
	if settings.AccessKey != "" {
		return []credentials.Provider{&credentials.Static{Value: credentials.Value{
			AccessKeyID: settings.AccessKey, SecretAccessKey: settings.SecretKey, SignerType: credentials.SignatureV4,
		}}}
	}
	sources := []credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}}
	if settings.InstanceCredentials {
		sources = append(sources, &credentials.IAM{})
	}
	return sources
}

type impatientConn struct{ net.Conn }

func (c impatientConn) Read(b []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(stallTimeout)) // It fails only if the read will.
	return c.Conn.Read(b)
}

func (c impatientConn) Write(b []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(stallTimeout))
	return c.Conn.Write(b)
}

// Put sends one request, since a segment is below S3's limit for that. So no
// multipart upload is ever left behind, where no listing would show it.
func (s *s3) Put(ctx context.Context, key string, content io.Reader, size int64, crc32c uint32) error {
	checksum := base64.StdEncoding.EncodeToString(binary.BigEndian.AppendUint32(nil, crc32c))
	_, err := s.client.PutObject(ctx, s.bucket, s.prefix+key, content, size, "", "", minio.PutObjectOptions{
		DisableContentSha256: true, UserMetadata: map[string]string{minio.ChecksumCRC32C.Key(): checksum},
	})
	return err
}

func (s *s3) Read(ctx context.Context, key string, position int64, dst []byte) error {
	var options minio.GetObjectOptions
	if err := options.SetRange(position, position+int64(len(dst))-1); err != nil {
		return err
	}
	body, info, _, err := s.client.GetObject(ctx, s.bucket, s.prefix+key, options)
	if code := minio.ToErrorResponse(err).Code; code == minio.NoSuchKey || code == minio.InvalidRange {
		return ErrMissing
	} else if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	if 0 <= info.Size && info.Size < int64(len(dst)) {
		return ErrMissing
	}
	_, err = io.ReadFull(body, dst)
	return err
}

func (s *s3) List(ctx context.Context, folder string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for object := range s.client.ListObjectsIter(ctx, s.bucket, minio.ListObjectsOptions{Prefix: s.prefix + folder, Recursive: true}) {
			if !yield(strings.TrimPrefix(object.Key, s.prefix), object.Err) {
				return
			}
		}
		if err := ctx.Err(); err != nil { // The library then ends the listing as if it were whole.
			yield("", err)
		}
	}
}

func (s *s3) Delete(ctx context.Context, key string) error {
	return s.client.RemoveObject(ctx, s.bucket, s.prefix+key, minio.RemoveObjectOptions{})
}
