package server

import (
	"bytes"
	"compress/gzip"
	"errors"
	"net/http"
	"strings"
)

// maxBodyBytes bounds a body as it is sent, and again once it is unpacked.
const maxBodyBytes = 8 << 20

const gzipMagic = "\x1f\x8b"

var errLongBody = tooMuch("a body is at most %d MiB; split the batch", maxBodyBytes>>20)

// readBody replaces buf's content with the request's, unpacked.
func readBody(w http.ResponseWriter, r *http.Request, buf *bytes.Buffer) error {
	if r.ContentLength > maxBodyBytes {
		return errLongBody
	}
	body := http.MaxBytesReader(w, r.Body, maxBodyBytes)
	switch coding := strings.ToLower(strings.Join(r.Header["Content-Encoding"], ", ")); coding {
	case "", "identity":
	case "gzip", "x-gzip":
		unpacked, err := gzip.NewReader(body)
		if err != nil {
			return badInput("the body is not gzip, as its Content-Encoding says: %v", err)
		}
		body = http.MaxBytesReader(w, unpacked, maxBodyBytes)
	default:
		w.Header().Set("Accept-Encoding", "gzip")
		return refuse(http.StatusUnsupportedMediaType, "the Content-Encoding is %.100q; send the body plain, or as gzip", coding)
	}
	buf.Reset()
	if _, err := buf.ReadFrom(body); err != nil {
		if _, over := errors.AsType[*http.MaxBytesError](err); over {
			return errLongBody
		}
		return badInput("the body was cut short or damaged: %v", err)
	}
	if bytes.HasPrefix(buf.Bytes(), []byte(gzipMagic)) {
		return badInput("the body is gzip; pack it once, and send Content-Encoding: gzip")
	}
	return nil
}
